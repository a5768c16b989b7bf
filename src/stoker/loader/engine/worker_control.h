#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

namespace stoker::engine {

// What was seen of one batch, as the loop received it.
struct Delivery {
  double seconds = 0;          // Since the batch before.
  double late_seconds = 0;     // From when the loop asked for it until it was made.
  double busy_seconds = 0;     // Time that workers spent on it, summed over them.
  double blocked_seconds = 0;  // The part of that in which they wanted no core, as when waiting for storage.
  std::int64_t samples = 0;
  int batches_ahead = 0;      // Those that workers have been given, and the loop has not received.
  double queued_seconds = 0;  // The part of `busy_seconds` spent in the queue for a core, where that is known.
};

// Threads share each batch. A process makes a whole batch alone, so that batches arrive in rounds.
enum class WorkerKind { kThread, kProcess };

// Finds the fewest workers that keep a loop fed or, if none can, that make the most samples. It reads no clock and no
// file: the same deliveries give the same counts.
//
// A loop that is fed shows how many workers are busy on average, and the count falls to just above that. For a loop
// that waits, each change is a trial, which is undone unless the rate bears it out.
class WorkerControl {
 public:
  WorkerControl(WorkerKind kind, int workers, int cores, int most);

  // Returns the count to use from now on.
  int observe(const Delivery& delivery);

  // The next batches are late because the workers start with nothing in hand.
  void begin_epoch();

  // A limit from outside, such as memory. It holds at once.
  void set_most(int most);

  int workers() const { return workers_; }

 private:
  struct Window : Delivery {
    int batches = 0;
    int workers = 0;
    double longest_step = 0;

    void add(const Delivery& delivery);
    // A backlog may reach the loop faster than the workers can make it, but not for long.
    double rate() const { return static_cast<double>(samples) / std::max(seconds, busy_seconds / workers); }
    double late_share() const { return late_seconds / seconds; }
    double busy_workers() const { return busy_seconds / seconds; }
    double cost() const { return busy_seconds / static_cast<double>(samples); }
    double blocked_cost() const { return blocked_seconds / static_cast<double>(samples); }
    bool is_fed() const;
    bool has_idle_workers() const;
  };
  struct Trial {
    int workers_before;
    Window before;
  };
  // Puts off a kind of trial, for longer each time that it fails.
  struct Backoff {
    double until = 0;
    int failures = 0;

    void fail(double now);
  };
  // A count at which the loop waited, however idle the workers seemed.
  struct TooFew {
    int workers;
    double busy_workers;
    double until;
  };

  double batch_latency(const Window& window) const;
  bool is_settled() const;
  bool is_complete() const;
  void decide(const Window& window);
  bool trial_holds(const Trial& trial, const Window& window);
  bool notice_change(const Window& window);
  int fewest_that_feed(const Window& window) const;
  int most_that_cores_serve(const Window& window) const;
  int more_to_try(const Window& window) const;
  int without_the_crowd(const Window& window) const;
  void try_another_count(const Window& window);
  void change_to(int workers);

  WorkerKind kind_;
  int workers_;
  int cores_;
  int most_;
  double now_ = 0;  // The sum of the deliveries' seconds.
  double last_seconds_ = 0;

  Window window_;
  std::optional<Window> settling_;  // The batches since a change, which still show the count before it.
  int batches_to_settle_ = 0;
  bool starts_epoch_ = false;

  std::optional<Trial> trial_;
  Backoff more_;
  Backoff fewer_;
  std::optional<int> no_gain_at_;
  std::optional<TooFew> too_few_;
  std::optional<Window> usual_;  // The first window at this count.
  std::optional<Window> cheapest_;
  bool knows_fewer_ = false;  // Whether a smaller count has been seen to make less.
};

}  // namespace stoker::engine
