#include "stoker/doctor/tui/model.h"

#include <algorithm>

namespace stoker::tui {
namespace {

// A reading says nothing of the time before the driver's longest period, here with some slack.
constexpr double kLongestPeriodSeconds = 1.25;

}  // namespace

void Monitor::add(telemetry::Sample sample) {
  // A recording may go on after a reboot, with its clock started again.
  if (sample.time_seconds < model_.time_seconds) *this = Monitor(audience_);
  model_.time_seconds = sample.time_seconds;
  model_.driver_version = sample.gpu.driver_version;
  trace_cards(sample);
  history_.add(std::move(sample));
  model_.window = {};  // First, so that two are never held at once.
  model_.window = history_.window();
  telemetry::reveal(model_.window, audience_);
  model_.diagnoses = diagnose::diagnose(model_.window);
  trace_jobs();
}

void Monitor::trace_cards(const telemetry::Sample& sample) {
  for (const gpu::Card& card : sample.gpu.cards) {
    const auto& points = card.util_history;
    if (points.size() >= 12) {
      const double period = (points.front().age_seconds - points.back().age_seconds) / (std::ssize(points) - 1);
      model_.slots_per_period = std::clamp<std::int64_t>(Trace::slot_at(period), 1, Trace::kSlotsPerSecond);
    }
    const double period_seconds = static_cast<double>(model_.slots_per_period) / Trace::kSlotsPerSecond;
    double& until = traced_until_seconds_[card.index];
    for (const gpu::UtilPoint& point : points) {
      const double end = sample.time_seconds - point.age_seconds;
      const double start = end - until <= kLongestPeriodSeconds ? until : end - period_seconds;
      model_.card_traces[card.index].add(start, end, point.percent / 100.0);
      until = end;
    }
  }
}

void Monitor::trace_jobs() {
  std::map<int, Trace> alive;
  for (const telemetry::JobWindow& job : model_.window.jobs) {
    if (job.timeline.empty()) continue;
    auto known = model_.job_traces.extract(job.job.pid);
    Trace& trace = known ? alive.insert(std::move(known)).position->second : alive[job.job.pid];
    const telemetry::Usage& latest = job.timeline.back();
    const auto cores = latest[telemetry::Reading::kCores];
    const auto allowed = latest[telemetry::Reading::kAllowedCores];
    if (cores && allowed > 0.0) trace.add(latest.start_seconds, latest.end_seconds(), *cores / *allowed);
  }
  model_.job_traces = std::move(alive);
}

}  // namespace stoker::tui
