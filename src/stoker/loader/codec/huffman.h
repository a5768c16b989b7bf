#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>

#include "stoker/loader/kernels/jpeg_tokens.h"

namespace stoker::codec {

// A table as a DHT segment gives it.
struct HuffmanSpec {
  std::array<std::uint8_t, 16> counts{};  // Of the codes of each length, from one bit.
  std::array<std::uint8_t, 256> symbols{};

  bool operator==(const HuffmanSpec&) const = default;
};

// The codes of a spec, found by comparing.
class HuffmanCode {
 public:
  struct Symbol {
    unsigned value;
    unsigned length;
  };

  // False if libjpeg refuses it.
  bool build(const HuffmanSpec& spec, bool is_dc);
  const HuffmanSpec& spec() const { return spec_; }

  // `window` holds the next bits of the stream, from its top.
  std::optional<Symbol> find(std::uint64_t window) const {
    const auto top = static_cast<std::uint16_t>(window >> 48);
    std::uint16_t shorter = 0;
    for (const std::uint16_t limit : limits_) shorter += top >= limit ? 1 : 0;
    if (shorter == limits_.size()) return std::nullopt;
    return Symbol{spec_.symbols[first_symbols_[shorter] + (top >> (15 - shorter))], shorter + 1U};
  }

  // In the order of their codes.
  template <typename Visit>
  void for_each_symbol(unsigned max_length, Visit visit) const {
    for (unsigned length = 1, place = 0; length <= max_length; ++length) {
      for (int left = spec_.counts[length - 1]; left > 0; --left) visit(Symbol{spec_.symbols[place++], length});
    }
  }

 private:
  HuffmanSpec spec_;
  std::array<std::uint16_t, 16> limits_{};  // Codes up to each length, padded to 16 bits, are below this.
  std::array<int, 16> first_symbols_{};     // Added to a code of each length, it gives the place of its symbol.
};

// For a baseline scan: look-up tables that take a code and the value bits behind it in one step.
class HuffmanTable {
 public:
  using Entry = kernels::token::Entry;
  // The lowest six bits of its address are the shift that leaves a window's index, which spares a walk a register.
  using Index = const std::uint8_t*;

  // No entry of an index takes more.
  static constexpr unsigned kMaxIndexedBits = 18;
  // The first of a pair of codes goes no further.
  static constexpr unsigned kMaxLeadAdvance = 4;

  // Does nothing if the table is the one built last. False if it is invalid.
  bool build(const HuffmanSpec& spec, bool is_dc);

  Index singles() const { return singles_.index(is_dc_ ? kDcIndexBits : kAcIndexBits); }
  // Two AC codes, where the first's value and the second code fit the index too.
  Index pairs() const { return pairs_.index(kAcIndexBits); }
  static Index nothing();

  // Zero for a step that is left to `look_up_slowly`.
  static Entry look_up(Index index, std::uint64_t window) {
    Entry entry = 0;
    const std::uint64_t at = window >> reinterpret_cast<std::uintptr_t>(index) % 64;
    std::memcpy(&entry, index + kEntriesOffset + at * sizeof entry, sizeof entry);
    return entry;
  }
  // Zero for a code that is not in the table, or stands for too large a value.
  Entry look_up_slowly(std::uint64_t window) const {
    const std::optional<HuffmanCode::Symbol> symbol = code_.find(window);
    return symbol ? describe(*symbol) : 0;
  }

 private:
  // They differ by four, so that both kinds of index have aligned entries.
  static constexpr unsigned kAcIndexBits = 11;
  static constexpr unsigned kDcIndexBits = 7;
  static constexpr unsigned kEntriesOffset = kAcIndexBits;

  struct alignas(64) Entries {
    std::array<Entry, 32 + (1 << kAcIndexBits)> memory{};

    Index index(unsigned bits) const { return reinterpret_cast<Index>(memory.data()) + 64 - bits; }
    Entry* first(unsigned bits) { return &memory[(64 - bits + kEntriesOffset) / sizeof(Entry)]; }
  };

  Entry describe(HuffmanCode::Symbol symbol) const {
    namespace token = kernels::token;
    const unsigned size = symbol.value % 16;
    const unsigned zeros = symbol.value / 16;
    if (size > (is_dc_ ? 11 : 10)) return 0;
    if (is_dc_) return token::single(symbol.length + size, 1, size) | token::kStartsBlock;
    return token::single(symbol.length + size, size == 0 && zeros != 15 ? token::kEndOfBlock : zeros + 1, size);
  }
  void build_singles();
  void build_pairs();

  Entries singles_;
  Entries pairs_;
  HuffmanCode code_;
  bool is_dc_ = false;
  bool valid_ = false;
};

}  // namespace stoker::codec
