#pragma once

#include <chrono>
#include <cstdint>

namespace stoker {

// CLOCK_MONOTONIC, which is also Python's time.monotonic().
inline std::int64_t monotonic_ns() {
  const auto since_boot = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::nanoseconds>(since_boot).count();
}

constexpr double to_seconds(std::int64_t ns) { return static_cast<double>(ns) * 1e-9; }

inline double monotonic_seconds() { return to_seconds(monotonic_ns()); }

}  // namespace stoker
