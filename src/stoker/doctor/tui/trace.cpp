#include "stoker/doctor/tui/trace.h"

#include <algorithm>
#include <cmath>

namespace stoker::tui {

std::int64_t Trace::slot_at(double seconds) {
  return std::isfinite(seconds) ? std::llround(std::clamp(seconds, -1e12, 1e12) * kSlotsPerSecond) : 0;
}

void Trace::add(double start_seconds, double end_seconds, double share) {
  const std::int64_t end = slot_at(end_seconds);
  const std::int64_t start = std::max(slot_at(start_seconds), end - kMostSlots);
  if (percents_.empty() || start - end_slot_ > kMostSlots) {
    percents_.clear();
    end_slot_ = start;
  }
  // Rounded up, so that a little work never looks like none.
  const auto percent = static_cast<std::int8_t>(share > 0 ? std::ceil(std::min(share, 1.0) * 100 - 0.1) : 0);
  for (; end_slot_ < end; ++end_slot_) percents_.push_back(end_slot_ < start ? std::int8_t{-1} : percent);
  while (percents_.size() > kMostSlots) percents_.pop_front();
}

std::optional<double> Trace::mean(std::int64_t first, std::int64_t end) const {
  const std::int64_t first_kept = end_slot_ - std::ssize(percents_);
  double sum = 0;
  int count = 0;
  for (std::int64_t slot = std::max(first, first_kept); slot < std::min(end, end_slot_); ++slot) {
    if (percents_[slot - first_kept] < 0) continue;
    sum += percents_[slot - first_kept];
    ++count;
  }
  return count > 0 ? std::optional(sum / count / 100) : std::nullopt;
}

}  // namespace stoker::tui
