#include "stoker/loader/codec/entropy_reader.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "stoker/loader/kernels/jpeg_stages.h"

namespace stoker::codec {
namespace {

using Entry = HuffmanTable::Entry;

// The end of the data is checked once an MCU, so the longest MCU must fit behind it.
constexpr std::size_t kPaddingBytes = 10 * 64 * HuffmanTable::kMaxBits / 8 + 32;

constexpr std::size_t kLast = 63;

// Where each zigzag position lies in a block.
constexpr std::array<std::uint8_t, 64> kPlaces = [] {
  std::array<std::uint8_t, 64> places{};
  int position = 0;
  for (int diagonal = 0; diagonal < 15; ++diagonal) {
    for (int step = 0; step <= diagonal; ++step) {
      const int y = diagonal % 2 == 1 ? step : diagonal - step;
      const int x = diagonal - y;
      if (x < 8 && y < 8) places[position++] = static_cast<std::uint8_t>(y * kernels::kGroupWidth + x);
    }
  }
  return places;
}();

// A window on the stream that is topped up without a branch. One top-up serves two codes or strides.
class Bits {
 public:
  Bits(const std::uint8_t* data, std::size_t bit) : data_(data), next_(data + bit / 8) {
    top_up();
    drop(bit % 8);
  }

  void top_up() {
    std::uint64_t word = 0;
    std::memcpy(&word, next_, sizeof word);
    window_ |= (std::endian::native == std::endian::little ? __builtin_bswap64(word) : word) >> count_;
    next_ += (63 - count_) / 8;
    count_ |= 56;
  }
  void drop(unsigned bits) {
    window_ <<= bits;
    count_ -= bits;
  }
  std::uint64_t window() const { return window_; }
  std::size_t position() const { return (next_ - data_) * 8 - count_; }

  // The value that ends `bits` into the window.
  int value_before(int bits, int mask) const {
    return HuffmanTable::signed_value(static_cast<int>(std::rotl(window_, bits)) & mask, mask);
  }

  // Takes the next code, and gives its value. False if it is not in the table.
  [[gnu::always_inline]] bool take(const HuffmanTable& table, Entry& entry, int& value) {
    entry = table.look_up(window_);
    if (entry.bits == 0) [[unlikely]] {
      entry = table.look_up_long(window_);
      if (entry.bits == 0) return false;
    }
    value = value_before(entry.bits, entry.value_mask);
    drop(entry.bits);
    return true;
  }

 private:
  const std::uint8_t* data_;
  const std::uint8_t* next_;
  std::uint64_t window_ = 0;
  unsigned count_ = 0;
};

// A block ends on its last coefficient or with an end code; a run of zeros must not leave it.
bool ended_properly(std::size_t position) { return position == kLast || position >= HuffmanTable::kEndOfBlock; }

// Takes a block's AC codes. With `kStore`, their values go into `block`.
template <bool kStore>
[[gnu::always_inline]] inline bool take_ac(Bits& bits, const HuffmanTable& table, std::int16_t* block) {
  for (std::size_t position = 0;;) {
    bits.top_up();
#pragma GCC unroll 2
    for (int turn = 0; turn < 2; ++turn) {
      const HuffmanTable::Stride stride = table.look_up_stride(bits.window());
      const HuffmanTable::StrideValues& values = table.look_up_values(bits.window());
      const std::size_t reached = position + stride.advance;
      if (reached < kLast) [[likely]] {
        if constexpr (kStore) {
          block[kPlaces[position + values.lead_advance]] = values.lead();
          block[kPlaces[reached]] = static_cast<std::int16_t>(bits.value_before(stride.bits, values.last_mask));
        }
        bits.drop(stride.bits);
        position = reached;
      } else if (reached - HuffmanTable::kEndOfBlock < kLast) {
        if constexpr (kStore) block[kPlaces[position + values.lead_advance]] = values.lead();
        bits.drop(stride.bits);
        return true;
      } else {  // A long code, or the block may end inside the stride.
        Entry entry{};
        int value = 0;
        if (!bits.take(table, entry, value)) return false;
        position += entry.advance;
        if (kStore && position <= kLast) block[kPlaces[position]] = static_cast<std::int16_t>(value);
        if (position >= kLast) return ended_properly(position);
      }
    }
  }
}

struct Run {
  const std::uint8_t* data;
  std::size_t end_bit;
  std::span<const McuBlock> blocks;
  int first;  // Counted within the read that this is a part of.
  int count;
};

template <bool kStore>
[[gnu::always_inline]] inline bool decode_inline(const Run run, ScanCursor& cursor) {
  Bits bits(run.data, cursor.bit);
  for (int mcu = run.first; mcu < run.first + run.count; ++mcu) {
    for (const McuBlock& block : run.blocks) {
      Entry entry{};
      int difference = 0;
      bits.top_up();
      if (!bits.take(*block.dc, entry, difference)) return false;
      const auto dc = static_cast<std::int16_t>(cursor.dc[block.component] + difference);
      cursor.dc[block.component] = dc;
      if constexpr (kStore) {
        std::int16_t* coefficients = block.row + kernels::block_offset(mcu * block.per_mcu + block.column);
        coefficients[0] = dc;
        if (!take_ac<true>(bits, *block.ac, coefficients)) return false;
      } else if (!take_ac<false>(bits, *block.ac, nullptr)) {
        return false;
      }
    }
    if (bits.position() > run.end_bit) return false;
  }
  cursor.bit = bits.position();
  return true;
}

#if defined(__x86_64__)
// Shifts by a variable are the loop's critical path, and BMI2 has quicker ones.
template <bool kStore>
[[gnu::target("bmi,bmi2")]] bool decode_with_bmi2(const Run& run, ScanCursor& cursor) {
  return decode_inline<kStore>(run, cursor);
}
#endif

template <bool kStore>
bool decode(const Run& run, ScanCursor& cursor) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("bmi2")) return decode_with_bmi2<kStore>(run, cursor);
#endif
  return decode_inline<kStore>(run, cursor);
}

}  // namespace

bool EntropyReader::start(Bytes scan, std::span<const McuBlock> blocks, int mcu_count, int restart_interval,
                          Bytes seek_table) {
  seek_table_ = SeekTable(seek_table, mcu_count);
  blocks_ = blocks;
  interval_ = restart_interval > 0 ? restart_interval : mcu_count;
  mcu_ = 0;
  cursor_ = {};
  return unstuff(scan) && std::ssize(boundaries_) - 1 == (mcu_count - 1) / interval_ + 1;
}

bool EntropyReader::unstuff(Bytes scan) {
  std::uint8_t* const data = memory_.reserve(scan.size() + kPaddingBytes);
  std::size_t size = 0;
  boundaries_.assign(1, 0);
  while (scan.size() >= 2) {
    const auto* marker = static_cast<const std::uint8_t*>(std::memchr(scan.data(), 0xFF, scan.size() - 1));
    if (marker == nullptr) break;
    const std::size_t plain = marker - scan.data();
    std::memcpy(data + size, scan.data(), plain + 1);
    size += plain + (marker[1] == 0 ? 1 : 0);
    scan = scan.subspan(plain + 2);
    if (marker[1] == 0) continue;
    const std::size_t expected_restart = 0xD0 + (boundaries_.size() - 1) % 8;
    boundaries_.push_back(size);
    if (marker[1] == expected_restart) continue;
    std::memset(data + size, 0, kPaddingBytes);
    return marker[1] == 0xD9;
  }
  return false;
}

bool EntropyReader::seek(int mcu) {
  const int interval = mcu / interval_;
  if (interval > mcu_ / interval_) {
    mcu_ = interval * interval_;
    cursor_ = {boundaries_[interval] * 8};
  }
  if (const int point = seek_table_.point_before(mcu); point > mcu_) {
    mcu_ = point;
    cursor_ = seek_table_.cursor_at(point);
    if (cursor_.bit > boundaries_[interval + 1] * 8) return false;
  }
  return advance(mcu - mcu_, false);
}

bool EntropyReader::read(int count) { return advance(count, true); }

bool EntropyReader::advance(int count, bool store) {
  for (int done = 0; done < count;) {
    const std::size_t end_bit = boundaries_[mcu_ / interval_ + 1] * 8;
    const Run run{memory_.data(), end_bit, blocks_, done, std::min(count - done, interval_ - mcu_ % interval_)};
    if (!(store ? decode<true>(run, cursor_) : decode<false>(run, cursor_))) return false;
    done += run.count;
    mcu_ += run.count;
    if (mcu_ % interval_ == 0) cursor_ = {end_bit};
  }
  return true;
}

}  // namespace stoker::codec
