#include "stoker/loader/codec/huffman.h"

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
    if (first.bits == 0 || first.bits >= kIndexBits || first.advance == kEndOfBlock || first.value_mask > INT8_MAX) {
      values_[index] = {.last_mask = first.value_mask};
      strides_[index++] = {first.bits, first.bits == 0 ? std::uint8_t{255} : first.advance};
      continue;
    }
    const int spare_bits = kIndexBits - first.bits;
    const unsigned run = 1U << spare_bits;
    // What follows the first code does not depend on its value.
    for (unsigned rest = 0; rest < run; ++rest) {
      Entry second = entries_[rest << first.bits];
      const bool paired = second.bits != 0 && static_cast<int>(code_length(second)) <= spare_bits;
      if (!paired) second = {.value_mask = first.value_mask};
      const Stride stride{static_cast<std::uint8_t>(first.bits + second.bits),
                          static_cast<std::uint8_t>(first.advance + second.advance)};
      for (int raw = 0; raw <= first.value_mask; ++raw) {
        const auto lead = static_cast<std::int8_t>(paired ? signed_value(raw, first.value_mask) : 0);
        strides_[index + raw * run + rest] = stride;
        values_[index + raw * run + rest] = {lead, first.advance, second.value_mask};
      }
    }
    index += run * (first.value_mask + 1U);
  }
}

}  // namespace stoker::codec
