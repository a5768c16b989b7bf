#pragma once

#include <cstdint>
#include <deque>
#include <optional>

namespace stoker::tui {

// The recent past of a share, in slots as long as the driver's shortest period. Every trace has the same slots, which
// is what puts all graphs on one time axis.
class Trace {
 public:
  static constexpr int kSlotsPerSecond = 6;
  static constexpr int kMostSlots = 20 * 60 * kSlotsPerSecond;

  static std::int64_t slot_at(double seconds);

  // Sets the slots of this stretch that come after all that are set already.
  void add(double start_seconds, double end_seconds, double share);

  // Over those slots from `first` to before `end` that are known.
  std::optional<double> mean(std::int64_t first, std::int64_t end) const;

 private:
  std::deque<std::int8_t> percents_;  // -1 where unknown
  std::int64_t end_slot_ = 0;
};

}  // namespace stoker::tui
