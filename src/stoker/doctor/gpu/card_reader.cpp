#include "stoker/doctor/gpu/card_reader.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <set>

#include "stoker/base/detached_thread.h"
#include "stoker/doctor/gpu/queries.h"

namespace stoker::gpu {
namespace {

// With this many queries stuck the card is wedged, and asking more would only strand more threads.
constexpr std::size_t kMostStuckQueries = 2;

// Clears all but what names the card, which stays true after it is lost.
Reading next_reading(const Reading& last) {
  const Card& card = last.card;
  return {.cursor = last.cursor,
          .card = {.index = card.index,
                   .uuid = card.uuid,
                   .name = card.name,
                   .minor_number = card.minor_number,
                   .compute_capability = card.compute_capability,
                   .mig = card.mig}};
}

bool is_silent(const Card& card) { return std::ranges::count(card.gaps, Topic::kAll, &Gap::topic) > 0; }

}  // namespace

struct CardReader::State {
  std::shared_ptr<const NvmlApi> api;

  std::mutex mutex;
  std::condition_variable wanted;
  std::condition_variable finished;
  Reading reading;
  std::size_t queries_done = 0;
  // finish() ends a round. A thread that wakes up in a later one drops what it read.
  std::uint64_t round = 0;
  std::set<Topic> in_flight;
  bool is_wanted = false;  // A round waits for a thread.
  bool has_idle_thread = false;
  bool is_closed = false;

  bool is_done() const { return queries_done == card_queries().size() || is_silent(reading.card); }

  // A thread serves round after round. One that was given up on ends when its call returns.
  void serve() {
    std::unique_lock lock(mutex);
    while (true) {
      wanted.wait(lock, [&] { return is_wanted || is_closed; });
      if (is_closed) return;
      is_wanted = has_idle_thread = false;
      if (!run(lock)) return;
      has_idle_thread = true;
      lock.unlock();
      finished.notify_all();
      lock.lock();
    }
  }

  // Returns false if the round ended without it.
  bool run(std::unique_lock<std::mutex>& lock) {
    const std::uint64_t own_round = round;
    Reading draft;
    while (!is_done()) {
      const Query& query = card_queries()[queries_done];
      if (in_flight.insert(query.topic).second) {
        draft = reading;
        lock.unlock();
        query.run(*api, draft);
        lock.lock();
        in_flight.erase(query.topic);
        if (round != own_round) return false;
        std::swap(reading, draft);
      } else {
        reading.note(query.topic, Obstacle::kTimedOut);
      }
      ++queries_done;
    }
    return true;
  }
};

CardReader::CardReader(std::shared_ptr<const NvmlApi> api, int index) : state_(std::make_shared<State>()) {
  state_->api = std::move(api);
  state_->reading.card.index = index;
}

CardReader::~CardReader() {
  if (!state_) return;
  const std::scoped_lock lock(state_->mutex);
  state_->is_closed = true;
  state_->wanted.notify_all();
}

void CardReader::start() {
  std::unique_lock lock(state_->mutex);
  state_->reading = next_reading(state_->reading);
  state_->queries_done = 0;
  if (state_->in_flight.size() >= kMostStuckQueries) {
    state_->reading.note(Topic::kAll, Obstacle::kTimedOut);
    return;
  }
  if (!state_->has_idle_thread && !start_detached_thread([state = state_] { state->serve(); })) {
    state_->run(lock);  // With no room for a thread, the card is still read, though a hang is then ours.
    return;
  }
  state_->is_wanted = state_->has_idle_thread = true;
  lock.unlock();
  state_->wanted.notify_one();
}

Card CardReader::finish(std::chrono::steady_clock::time_point deadline) {
  std::unique_lock lock(state_->mutex);
  state_->finished.wait_until(lock, deadline, [&] { return state_->is_done(); });
  ++state_->round;
  state_->is_wanted = false;
  for (const Query& query : card_queries().subspan(state_->queries_done)) {
    if (!is_silent(state_->reading.card)) state_->reading.note(query.topic, Obstacle::kTimedOut);
  }
  return state_->reading.card;
}

}  // namespace stoker::gpu
