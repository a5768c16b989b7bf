#include "stoker/doctor/telemetry/probe_event.h"

#include <algorithm>

namespace stoker::telemetry {
namespace {

void add(SecondsByName& total, const SecondsByName& more) {
  constexpr std::size_t kMaxNames = 256;
  for (const auto& [name, seconds] : more) {
    total[name] += seconds;
    if (total.size() > kMaxNames) total.erase(std::ranges::min_element(total, {}, &SecondsByName::value_type::second));
  }
}

}  // namespace

LoopTimes& LoopTimes::operator+=(const LoopTimes& other) {
  batches += other.batches;
  epochs += other.epochs;
  step_seconds += other.step_seconds;
  wait_seconds += other.wait_seconds;
  first_wait_seconds += other.first_wait_seconds;
  between_epochs_seconds += other.between_epochs_seconds;
  device_timed_seconds += other.device_timed_seconds;
  device_idle_seconds += other.device_idle_seconds;
  return *this;
}

FetchTimes& FetchTimes::operator+=(const FetchTimes& other) {
  batches += other.batches;
  seconds += other.seconds;
  cpu_seconds += other.cpu_seconds;
  first_batches += other.first_batches;
  first_seconds += other.first_seconds;
  fixable_seconds += other.fixable_seconds;
  return *this;
}

Profile& Profile::operator+=(const Profile& other) {
  add(loading, other.loading);
  add(transforms, other.transforms);
  add(step, other.step);
  add(loading_lines, other.loading_lines);
  add(sampler_lines, other.sampler_lines);
  add(step_lines, other.step_lines);
  add(startup_lines, other.startup_lines);
  return *this;
}

}  // namespace stoker::telemetry
