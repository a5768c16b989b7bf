#include "stoker/loader/engine/worker_control.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "stoker/base/error.h"

namespace stoker::engine {
namespace {

constexpr double kWindowSeconds = 0.25;
constexpr int kWindowBatches = 4;
constexpr double kSettleSeconds = 0.1;
constexpr double kSettleLatencies = 3;
constexpr double kPauseSeconds = 0.5;
constexpr double kPauseSteps = 10;

constexpr double kFedLateShare = 0.015;
// A change in the rate that is smaller than this is no reason for more workers.
constexpr double kWorthwhileGain = 1.03;
constexpr double kHarmlessLoss = 0.985;
// Work or steps that change by this factor make another workload, for which earlier trials say nothing.
constexpr double kOtherWorkload = 1.5;

constexpr double kGreatestGrowth = 4;
constexpr int kSafeLeap = 16;  // Up to this many, free cores are taken in one step.
constexpr double kNegligibleBlockedShare = 0.1;
constexpr double kWaitersBlockedShare = 0.5;
// Workers that wait do not take turns neatly, so it takes more of them to fill the cores than the mean suggests.
constexpr double kWaitersMargin = 2.5;
constexpr double kWastefulCost = 1.3;
constexpr double kKneeMargin = 1.1;
// Workers that share cores meet there by chance, and take longer, well before the cores are full.
constexpr double kCollisions = 1.25;
constexpr double kStepDown = 0.8;
constexpr double kWastefulUtilisation = 0.6;

constexpr double kFirstBackoffSeconds = 1;
constexpr double kBackoffGrowth = 4;
constexpr double kLongestBackoffSeconds = 60;
constexpr double kTooFewSeconds = 30;

int whole(double count) { return static_cast<int>(std::clamp(count, 1.0, 1e6)); }

bool differs(double one, double other) { return one > other * kOtherWorkload || other > one * kOtherWorkload; }

}  // namespace

void WorkerControl::Window::add(const Delivery& delivery) {
  seconds += delivery.seconds;
  late_seconds += delivery.late_seconds;
  busy_seconds += delivery.busy_seconds;
  blocked_seconds += delivery.blocked_seconds;
  queued_seconds += delivery.queued_seconds;
  samples += std::max<std::int64_t>(delivery.samples, 1);
  longest_step = std::max(longest_step, delivery.seconds - delivery.late_seconds);
  ++batches;
}

bool WorkerControl::Window::is_fed() const { return late_share() < kFedLateShare; }

// Workers also rest during one longer step, as when the loop logs, however much it needs them otherwise.
bool WorkerControl::Window::has_idle_workers() const {
  return busy_seconds < kWastefulUtilisation * workers * (seconds - longest_step);
}

void WorkerControl::Backoff::fail(double now) {
  until = now + std::min(kFirstBackoffSeconds * std::pow(kBackoffGrowth, failures), kLongestBackoffSeconds);
  failures = std::min(failures + 1, 16);
}

WorkerControl::WorkerControl(WorkerKind kind, int workers, int cores, int most)
    : kind_(kind), workers_(std::min(workers, most)), cores_(cores), most_(most) {
  if (workers_ < 1 || cores < 1) {
    throw Error("expected at least one worker and one core, found {} and {}", workers_, cores);
  }
  begin_epoch();
}

void WorkerControl::begin_epoch() {
  // A crowd may never settle between short epochs or frequent pauses, and then no window would ever judge it.
  if (settling_ && settling_->batches >= kWindowBatches && workers_ > 2 * most_that_cores_serve(*settling_)) {
    trial_.reset();
    change_to(most_that_cores_serve(*settling_));
  }
  settling_.emplace();
  batches_to_settle_ = kind_ == WorkerKind::kProcess ? workers_ : 1;
  starts_epoch_ = true;
}

void WorkerControl::set_most(int most) {
  most_ = std::max(most, 1);
  if (workers_ <= most_) return;
  if (trial_ && trial_->workers_before >= most_) trial_.reset();
  change_to(most_);
}

int WorkerControl::observe(const Delivery& delivery) {
  const double usual_seconds = std::exchange(last_seconds_, delivery.seconds);
  // One long step is a checkpoint or a validation, after which the loop wants its workers as before.
  if (delivery.seconds - delivery.late_seconds > std::max(kPauseSeconds, kPauseSteps * usual_seconds)) {
    // The workers have filled their queues and stopped, so the next batches come in a burst.
    begin_epoch();
    batches_to_settle_ += delivery.batches_ahead;
    return workers_;
  }
  now_ += delivery.seconds;
  if (settling_) {
    if (!starts_epoch_ && settling_->batches == 0) {
      batches_to_settle_ = std::max(batches_to_settle_, delivery.batches_ahead);
    }
    settling_->add(delivery);
    // A crowd on the cores takes long to settle, and its first batches are enough to end its trial.
    const bool crowds = trial_ && settling_->batches >= kWindowBatches && workers_ > trial_->workers_before &&
                        most_that_cores_serve(*settling_) < trial_->workers_before / 2;
    if (crowds) {
      trial_.reset();
      change_to(most_that_cores_serve(*settling_));
    } else if (is_settled()) {
      settling_.reset();
    }
    return workers_;
  }
  window_.add(delivery);
  if (is_complete()) {
    batches_to_settle_ = delivery.batches_ahead;
    window_.workers = workers_;
    decide(std::exchange(window_, {}));
  }
  return workers_;
}

double WorkerControl::batch_latency(const Window& window) const {
  return window.busy_seconds / window.batches / (kind_ == WorkerKind::kProcess ? 1 : workers_);
}

// Behind a slow model, the workers have caught up long before the batches that were made ahead are used.
bool WorkerControl::is_settled() const {
  if (!settling_ || settling_->batches >= batches_to_settle_) return true;
  return settling_->seconds - settling_->late_seconds >=
         std::max(kSettleSeconds, kSettleLatencies * batch_latency(*settling_));
}

bool WorkerControl::is_complete() const {
  if (window_.seconds < kWindowSeconds || window_.batches < kWindowBatches) return false;
  if (kind_ == WorkerKind::kThread) return true;
  if (window_.is_fed() && window_.seconds >= 2 * batch_latency(window_)) return true;
  // Only whole rounds give the true rate.
  return window_.batches % workers_ == 0 && window_.batches >= 2 * workers_;
}

void WorkerControl::decide(const Window& window) {
  if (const std::optional<Trial> trial = std::exchange(trial_, std::nullopt); trial && !trial_holds(*trial, window)) {
    change_to(std::min(trial->workers_before, most_));
    usual_ = trial->before;
    return;
  }
  // This window may be half of each workload, and would start a trial that suits neither.
  if (notice_change(window) && !window.is_fed()) return;
  if (!cheapest_ || window.cost() < cheapest_->cost()) cheapest_ = window;
  if (window.is_fed()) {
    change_to(std::min(workers_, fewest_that_feed(window)));
  } else {
    try_another_count(window);
  }
}

bool WorkerControl::trial_holds(const Trial& trial, const Window& window) {
  const double gain = window.rate() / trial.before.rate();
  if (workers_ < trial.workers_before) {
    if (window.is_fed() || gain >= kHarmlessLoss) {
      no_gain_at_ = trial.workers_before;
      return true;
    }
    fewer_.fail(now_);
    knows_fewer_ = true;
    cheapest_ = trial.before;
    return false;
  }
  const bool same_workload = gain > 1 && !differs(window.cost(), trial.before.cost());
  if (window.is_fed() && same_workload) too_few_ = {trial.workers_before, window.busy_workers(), now_ + kTooFewSeconds};
  // A small step cannot gain much, so half of what it might have is enough.
  const double enough = std::min(kWorthwhileGain, std::sqrt(static_cast<double>(workers_) / trial.workers_before));
  if (window.is_fed() || gain >= enough) {
    more_ = {};
    knows_fewer_ = true;
    return true;
  }
  // The best count may lie between the two. A second failure shows a plateau, which is unlikely to go soon.
  if (no_gain_at_) more_.failures = std::max(more_.failures, 1);
  if (no_gain_at_ || workers_ == trial.workers_before + 1) more_.fail(now_);
  no_gain_at_ = workers_;
  return false;
}

bool WorkerControl::notice_change(const Window& window) {
  if (usual_ && !differs(usual_->cost(), window.cost()) && !differs(usual_->rate(), window.rate())) return false;
  const bool changed = usual_.has_value();
  if (changed) {
    more_ = fewer_ = {};
    no_gain_at_.reset();
    cheapest_.reset();
    knows_fewer_ = false;
  }
  usual_ = window;
  return changed;
}

int WorkerControl::fewest_that_feed(const Window& window) const {
  const double busy = window.busy_workers();
  const int enough = whole(std::ceil(busy + std::min(0.1 + 0.1 * busy, 1.0)));
  const bool still_too_few = too_few_ && now_ < too_few_->until && busy * kOtherWorkload > too_few_->busy_workers;
  return still_too_few ? std::max(enough, too_few_->workers + 1) : enough;
}

int WorkerControl::most_that_cores_serve(const Window& window) const {
  const double alone_seconds = window.busy_seconds - window.queued_seconds;
  const double blocked = alone_seconds > 0 ? std::min(window.blocked_seconds / alone_seconds, 0.999) : 0;
  if (blocked < kNegligibleBlockedShare) return cores_;
  return whole(std::round(cores_ * (1 + kWaitersMargin * blocked / (1 - blocked))));
}

int WorkerControl::more_to_try(const Window& window) const {
  const double at_work = std::max<double>(workers_, window.busy_workers());
  const double wanted = std::ceil(at_work / std::max(1 - window.late_share(), 1e-3));
  const int leap = std::max(whole(kGreatestGrowth * workers_), std::min(cores_, kSafeLeap));
  int count = std::min({whole(wanted), leap, most_that_cores_serve(window), most_});
  // Every third retry is bold, since a small gain can hide in the noise.
  if (no_gain_at_ && *no_gain_at_ > workers_ && more_.failures % 3 != 2) {
    count = std::min(count, whole(std::ceil(std::sqrt(workers_ * *no_gain_at_))));
  }
  return std::max(count, workers_);
}

// Workers that get in each other's way each take longer. At their best pace, fewer would make as much.
int WorkerControl::without_the_crowd(const Window& window) const {
  const double collisions =
      std::min(window.busy_seconds / std::max(window.busy_seconds - window.queued_seconds, 1e-9), kCollisions);
  const Window& cheapest = cheapest_ ? *cheapest_ : window;
  // Workers that mostly wait must queue for the cores to keep them full, so only longer waits show a crowd of them.
  const bool waiters = cheapest.blocked_cost() > kWaitersBlockedShare * cheapest.cost();
  const double least_cost = cheapest.cost() * (waiters ? 1 : collisions);
  const double cost = waiters ? least_cost + window.blocked_cost() - cheapest.blocked_cost() : window.cost();
  const bool crowded = cost > kWastefulCost * least_cost;
  const int knee = crowded ? whole(std::ceil(kKneeMargin * workers_ * least_cost / cost)) : workers_;
  return std::min({workers_, knee, most_that_cores_serve(window)});
}

void WorkerControl::try_another_count(const Window& window) {
  const bool may_shrink = now_ >= fewer_.until;
  int count = may_shrink ? without_the_crowd(window) : workers_;
  if (count == workers_ && now_ >= more_.until) count = more_to_try(window);
  const bool seems_enough = (no_gain_at_ > workers_ && !knows_fewer_) || window.has_idle_workers();
  if (count == workers_ && may_shrink && seems_enough) count = whole(kStepDown * workers_);
  if (count == workers_) return;
  trial_ = {workers_, window};
  change_to(count);
}

void WorkerControl::change_to(int workers) {
  if (workers == std::exchange(workers_, workers)) return;
  window_ = {};
  usual_.reset();
  settling_.emplace();
  starts_epoch_ = false;
}

}  // namespace stoker::engine
