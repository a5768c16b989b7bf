#include "stoker/codec/huffman.h"

#include <algorithm>
#include <bit>

namespace stoker::codec {

bool HuffmanTable::build(const HuffmanSpec& spec, bool is_dc) {
  if (valid_ && spec == spec_ && is_dc == is_dc_) return true;
  spec_ = spec;
  is_dc_ = is_dc;
  valid_ = build_entries();
  if (valid_ && !is_dc) build_strides();
  return valid_;
}

bool HuffmanTable::build_entries() {
  int code = 0;
  int place = 0;
  auto* filled = entries_.data();
  for (int length = 1; length <= 16; ++length, code *= 2) {
    const int count = spec_.counts[length - 1];
    // The code of all ones is reserved.
    if (code + count >= (1 << length) || place + count > 256) return false;
    first_symbol_[length] = place - code;
    for (const int end = place + count; place < end; ++place, ++code) {
      if (is_dc_ && spec_.symbols[place] > 15) return false;
      const Entry entry = describe(spec_.symbols[place], length);
      // A short code that stands for too large a value would pass for the start of a long one.
      if (length <= kIndexBits && entry.bits == 0) return false;
      if (length <= kIndexBits) filled = std::fill_n(filled, 1 << (kIndexBits - length), entry);
    }
    limit_[length] = code << (16 - length);
  }
  std::fill(filled, entries_.data() + entries_.size(), Entry{});
  return true;
}

// Two codes at most: a third seldom fits, and would cost more to tabulate for each file than it saves.
void HuffmanTable::build_strides() {
  constexpr unsigned kSize = 1U << kIndexBits;
  const auto code_length = [](Entry entry) { return entry.bits - std::bit_width(entry.value_mask); };
  for (unsigned index = 0; index < kSize;) {
    const Entry first = entries_[index];
    if (first.bits == 0 || first.bits >= kIndexBits || first.advance == kEndOfBlock) {
      strides_[index++] = {first.bits, first.bits == 0 ? std::uint8_t{255} : first.advance};
      continue;
    }
    // What follows the first code does not depend on its value, so one run is computed and then repeated.
    const int spare_bits = kIndexBits - first.bits;
    const unsigned run = 1U << spare_bits;
    for (unsigned rest = 0; rest < run; ++rest) {
      Entry second = entries_[rest << first.bits];
      if (second.bits == 0 || static_cast<int>(code_length(second)) > spare_bits) second = {};
      strides_[index + rest] = {static_cast<std::uint8_t>(first.bits + second.bits),
                                static_cast<std::uint8_t>(first.advance + second.advance)};
    }
    for (unsigned value = 1; value <= first.value_mask; ++value) {
      std::copy_n(&strides_[index], run, &strides_[index + value * run]);
    }
    index += run * (first.value_mask + 1U);
  }
}

}  // namespace stoker::codec
