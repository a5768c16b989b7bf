#pragma once

#include <algorithm>
#include <cmath>
#include <deque>
#include <random>
#include <vector>

#include "stoker/loader/engine/worker_control.h"

namespace stoker::engine {

// Times are for one batch.
struct Workload {
  int cores = 8;
  double cpu_seconds = 0.1;
  double storage_seconds = 0;
  double step_seconds = 0;
  int storage_lanes = 1000;  // Reads that the storage serves at once.
  double crowding = 0.003;   // What each worker beyond the cores, or the lanes, costs all the others.
  double jitter = 0.05;
  bool collides = false;  // Workers queue for a core by chance, well before all the cores are in use.
};

// A training loop and its workers, batch by batch, on a clock of its own.
class SimulatedJob {
 public:
  SimulatedJob(WorkerKind kind, const Workload& load, int workers) : workload(load), kind_(kind), workers_(workers) {}

  // Returns the batches a second. Without a control, the count stays.
  double run(double seconds, WorkerControl* control = nullptr) {
    const double start = now_;
    int batches = 0;
    // Whole rounds, so that the rate does not depend on where a burst of batches falls.
    for (; now_ < start + seconds || (kind_ == WorkerKind::kProcess && batches % workers_ != 0); ++batches) {
      const Delivery delivery = deliver();
      if (control != nullptr) workers_ = control->observe(delivery);
      most_used = std::max(most_used, workers_);
    }
    return batches / (now_ - start);
  }

  // The rate in the long run of a fixed count, as `run` would find it.
  double steady_rate() const {
    return std::min(workers_ / cost(workers_).busy_seconds, 1 / (workload.step_seconds + kHandOverSeconds));
  }

  Workload workload;
  int most_used = 0;

 private:
  struct Made {
    double at;
    double busy_seconds;
    double blocked_seconds;
    double queued_seconds;
  };

  double vary() { return 1 + workload.jitter * (static_cast<double>(random_() % 2001) / 1000 - 1); }

  // How long one worker takes over a batch, and its wait for storage, if `active` of them work at once.
  Made cost(double active) const {
    const Workload& load = workload;
    const double excess =
        std::max(0.0, active * load.cpu_seconds / (load.cpu_seconds + load.storage_seconds) - load.cores) +
        (load.storage_seconds > 0 ? std::max(0.0, active - load.storage_lanes) : 0);
    const double on_cores = active * load.cpu_seconds / load.cores;
    const double on_storage = active * load.storage_seconds / load.storage_lanes;
    const double alone = load.cpu_seconds + load.storage_seconds;
    const double shared = load.collides ? std::pow(std::pow(alone, 5) + std::pow(on_cores, 5), 0.2) : on_cores;
    const double busy = std::max({alone, shared, on_storage}) * (1 + load.crowding * excess);
    if (on_storage > on_cores) return {0, busy, busy - load.cpu_seconds, 0};
    return {0, busy, load.storage_seconds, busy - alone};
  }

  void submit() {
    const double demand = (workload.cpu_seconds + workload.storage_seconds) / std::max(workload.step_seconds, 1e-9);
    const bool keeps_up = cost(demand).busy_seconds <= 1.001 * cost(1).busy_seconds && demand < workers_;
    Made made = cost(kind_ == WorkerKind::kProcess && keeps_up ? demand : workers_);
    const double factor = vary();
    made.busy_seconds *= factor;
    made.blocked_seconds *= factor;
    made.queued_seconds *= factor;
    const int lanes = kind_ == WorkerKind::kProcess ? workers_ : 1;
    free_at_.resize(lanes, now_ + (lanes > 1 ? kForkSeconds : 0));
    double& free_at = *std::min_element(free_at_.data(), free_at_.data() + lanes);
    made.at = free_at = std::max(free_at, now_) + made.busy_seconds * lanes / workers_;
    ahead_.push_back(made);
  }

  void fill() {
    while (std::ssize(ahead_) < (kind_ == WorkerKind::kProcess ? 2 * workers_ : 2)) submit();
  }

  Delivery deliver() {
    fill();
    const double before = now_;
    const double asked = now_ + workload.step_seconds * vary() + kHandOverSeconds;
    const Made made = ahead_.front();
    ahead_.pop_front();
    now_ = std::max(asked, made.at);
    fill();
    return {now_ - before,
            now_ - asked,
            made.busy_seconds,
            made.blocked_seconds,
            64,
            static_cast<int>(ahead_.size()),
            kind_ == WorkerKind::kProcess ? made.queued_seconds : 0};
  }

  static constexpr double kForkSeconds = 0.05;
  static constexpr double kHandOverSeconds = 1e-4;

  WorkerKind kind_;
  int workers_;
  double now_ = 0;
  std::mt19937 random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): runs must repeat.
  std::vector<double> free_at_;
  std::deque<Made> ahead_;
};

}  // namespace stoker::engine
