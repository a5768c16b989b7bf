#pragma once

#include <array>
#include <cstdint>

namespace stoker::codec {

// A table as a DHT segment gives it.
struct HuffmanSpec {
  std::array<std::uint8_t, 16> counts{};  // Of the codes of each length, from one bit.
  std::array<std::uint8_t, 256> symbols{};

  bool operator==(const HuffmanSpec&) const = default;
};

// Look-up tables that take a code and the value bits behind it in one step.
class HuffmanTable {
 public:
  static constexpr int kIndexBits = 11;
  // An `advance` that carries any position in a block past this.
  static constexpr int kEndOfBlock = 128;
  // No code with its value is longer.
  static constexpr int kMaxBits = 27;

  struct Entry {
    std::uint8_t bits;     // Of the code and its value. Zero if the code is longer than the index.
    std::uint8_t advance;  // In zigzag order.
    std::uint16_t value_mask;
  };
  // One AC code, or two where the first's value and the second code fit the index too.
  struct Stride {
    std::uint8_t bits;
    std::uint8_t advance;  // 255 if there is no such code.
  };
  // What a stride holds. It is kept apart, since stepping over blocks does not need it, and the next look-up never
  // does.
  struct StrideValues {
    // Of the first of two codes. With only one, they write a zero, which does no harm.
    std::int8_t lead_value = 0;
    std::uint8_t lead_advance = 1;
    std::uint16_t last_mask = 0;

    std::int16_t lead() const { return static_cast<std::int16_t>(lead_value); }
  };

  // Does nothing if the table is the one built last, as it is for most files of a dataset. False if it is invalid.
  bool build(const HuffmanSpec& spec, bool is_dc);

  // `window` holds the next bits of the stream, from its top.
  Entry look_up(std::uint64_t window) const { return entries_[window >> (64 - kIndexBits)]; }
  Stride look_up_stride(std::uint64_t window) const { return strides_[window >> (64 - kIndexBits)]; }
  const StrideValues& look_up_values(std::uint64_t window) const { return values_[window >> (64 - kIndexBits)]; }

  // The lower half of the range stands for the negative values.
  static int signed_value(int raw, int mask) { return raw - (mask & ((2 * raw - mask) >> 31)); }

  // For where `look_up` gives zero bits. Gives zero bits itself for a code that is not in the table.
  Entry look_up_long(std::uint64_t window) const {
    const auto top = static_cast<std::uint32_t>(window >> 48);
    for (int length = kIndexBits + 1; length <= 16; ++length) {
      if (top < limit_[length]) return describe(spec_.symbols[first_symbol_[length] + (top >> (16 - length))], length);
    }
    return {};
  }

 private:
  Entry describe(std::uint8_t symbol, int length) const {
    const int size = is_dc_ ? symbol : symbol & 15;
    const int zeros = symbol >> 4;
    if (size > (is_dc_ ? 11 : 10)) return {};
    return {static_cast<std::uint8_t>(length + size),
            static_cast<std::uint8_t>(size == 0 && zeros != 15 ? kEndOfBlock : zeros + 1),
            static_cast<std::uint16_t>((1 << size) - 1)};
  }
  bool build_entries();
  void build_strides();

  std::array<Entry, 1 << kIndexBits> entries_{};
  std::array<Stride, 1 << kIndexBits> strides_{};
  std::array<StrideValues, 1 << kIndexBits> values_{};
  std::array<std::uint32_t, 17> limit_{};  // Codes up to each length, padded to 16 bits, are below this.
  std::array<int, 17> first_symbol_{};     // Added to a code of each length, it gives the place of its symbol.
  HuffmanSpec spec_;
  bool is_dc_ = false;
  bool valid_ = false;
};

}  // namespace stoker::codec
