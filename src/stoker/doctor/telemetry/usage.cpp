#include "stoker/doctor/telemetry/usage.h"

namespace stoker::telemetry {

CardUsage& CardUsage::operator+=(const CardUsage& other) {
  busy_share += other.busy_share;
  own_share += other.own_share;
  others_share += other.others_share;
  memory_traffic_share += other.memory_traffic_share;
  slowdown_share += other.slowdown_share;
  clock_share += other.clock_share;
  link_share += other.link_share;
  return *this;
}

LoopTimes Usage::loop() const {
  LoopTimes total;
  for (const auto& [rank, times] : ranks) total += times;
  return total;
}

Usage& Usage::operator+=(const Usage& later) {
  if (seconds == 0) start_seconds = later.start_seconds;
  seconds += later.seconds;
  for (std::size_t index = 0; index < means.size(); ++index) means[index] += later.means[index];
  for (const auto& [uuid, card] : later.cards) cards[uuid] += card;
  for (const auto& [rank, times] : later.ranks) ranks[rank] += times;
  for (const auto& [key, times] : later.loaders) loaders[key] += times;
  fetch += later.fetch;
  return *this;
}

Usage sum(std::span<const Usage> intervals) {
  Usage total;
  for (const Usage& interval : intervals) total += interval;
  return total;
}

std::optional<double> busy_share(const gpu::Card& card) {
  Mean mean;
  for (const gpu::UtilPoint& point : card.util_history) mean.add(point.percent / 100.0, 1);
  if (!mean.value() && card.util_percent) return *card.util_percent / 100.0;
  return mean.value();
}

}  // namespace stoker::telemetry
