#pragma once

#include <cstdint>

namespace stoker {

// SplitMix64: a stream of random numbers that is a pure function of its key, and costs nothing to start.
// Saved loader states resume on these streams, so their values must never change.
class KeyedRandom {
 public:
  explicit KeyedRandom(std::uint64_t key) : state_(key) {}

  // The key of an unrelated stream, one for each `part`.
  static std::uint64_t derive(std::uint64_t key, std::uint64_t part) { return mix(mix(key + kStep) ^ part); }

  std::uint64_t bits() { return mix(state_ += kStep); }
  // In [0, 1), on the grids of float32 and float64.
  float unit_float() { return static_cast<float>(bits() >> 40) * 0x1p-24F; }
  double unit_double() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  // In [0, count). The bias is under count / 2^64.
  std::uint64_t below(std::uint64_t count) { return bits() % count; }

 private:
  static constexpr std::uint64_t kStep = 0x9E3779B97F4A7C15;

  static std::uint64_t mix(std::uint64_t value) {
    value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9;
    value = (value ^ (value >> 27)) * 0x94D049BB133111EB;
    return value ^ (value >> 31);
  }

  std::uint64_t state_;
};

}  // namespace stoker
