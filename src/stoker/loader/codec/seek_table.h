#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "stoker/loader/codec/format.h"

namespace stoker::codec {

// Where a baseline scan stands between two MCUs.
struct ScanCursor {
  std::size_t bit = 0;  // In the data without its stuffed zeros and restart markers.
  std::array<int, 3> dc{};
};

// A view of the cursors before every `step`-th MCU of one file. docs/reference/formats.md specifies the bytes.
class SeekTable {
 public:
  SeekTable() = default;
  // Empty, if the bytes are not a table for that many MCUs.
  SeekTable(Bytes bytes, int mcu_count);

  int step() const { return step_; }
  // The last MCU up to `mcu` that has a cursor; zero if none has.
  int point_before(int mcu) const { return step_ == 0 ? 0 : mcu / step_ * step_; }
  ScanCursor cursor_at(int point) const;

  // The smallest step whose table fits `max_bytes`; zero if no table is worth having.
  static int step_for(int mcu_count, std::size_t max_bytes);
  // `cursors` are those of MCUs `step`, 2 * `step` and so on. Empty, if one is out of the format's range.
  static std::vector<std::uint8_t> encode(int step, std::span<const ScanCursor> cursors);

 private:
  Bytes points_;
  int step_ = 0;
};

}  // namespace stoker::codec
