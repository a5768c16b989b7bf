#include "stoker/loader/codec/seek_table.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace stoker::codec {
namespace {

static_assert(std::endian::native == std::endian::little);

using Step = std::uint32_t;
using Point = std::uint64_t;

constexpr int kOffsetBits = 28;
constexpr int kDcBits = 12;
constexpr int kDcBias = 1 << (kDcBits - 1);

}  // namespace

SeekTable::SeekTable(Bytes bytes, int mcu_count) {
  Step step = 0;
  if (bytes.size() < sizeof step) return;
  std::memcpy(&step, bytes.data(), sizeof step);
  const auto last_mcu = static_cast<Step>(mcu_count - 1);
  if (step == 0 || step > last_mcu || bytes.size() != sizeof step + last_mcu / step * sizeof(Point)) return;
  points_ = bytes.subspan(sizeof step);
  step_ = static_cast<int>(step);
}

ScanCursor SeekTable::cursor_at(int point) const {
  Point packed = 0;
  std::memcpy(&packed, &points_[(point / step_ - 1) * sizeof packed], sizeof packed);
  ScanCursor cursor{packed % (Point{1} << kOffsetBits)};
  for (int c = 0; c < 3; ++c) {
    cursor.dc[c] = static_cast<int>((packed >> (kOffsetBits + c * kDcBits)) % (1 << kDcBits)) - kDcBias;
  }
  return cursor;
}

int SeekTable::step_for(int mcu_count, std::size_t max_bytes) {
  if (max_bytes < sizeof(Step) + sizeof(Point) || mcu_count < 2) return 0;
  const auto points = static_cast<int>(std::min<std::size_t>((max_bytes - sizeof(Step)) / sizeof(Point), mcu_count));
  return (mcu_count + points) / (points + 1);
}

std::vector<std::uint8_t> SeekTable::encode(int step, std::span<const ScanCursor> cursors) {
  std::vector<std::uint8_t> bytes(sizeof(Step) + cursors.size() * sizeof(Point));
  std::memcpy(bytes.data(), &step, sizeof(Step));
  std::uint8_t* next = bytes.data() + sizeof(Step);
  for (const ScanCursor& cursor : cursors) {
    Point packed = cursor.bit;
    if (packed >> kOffsetBits != 0) return {};
    for (int c = 0; c < 3; ++c) {
      if (cursor.dc[c] < -kDcBias || cursor.dc[c] >= kDcBias) return {};
      packed |= static_cast<Point>(cursor.dc[c] + kDcBias) << (kOffsetBits + c * kDcBits);
    }
    std::memcpy(next, &packed, sizeof packed);
    next += sizeof packed;
  }
  return bytes;
}

}  // namespace stoker::codec
