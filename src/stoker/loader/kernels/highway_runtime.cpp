// The three functions that Highway's dispatch calls. Distributions ship Highway's own only in a shared library, which
// would bring the shared C++ library into the program with it, and keep the program from being one file.

#include <hwy/targets.h>

#include <atomic>
#include <cstdint>

#if defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace hwy {
namespace {

constexpr std::int64_t kAlways = HWY_STATIC_TARGET | HWY_EMU128 | HWY_SCALAR;

// Each test covers what Highway's ops/set_macros-inl.h lets the compiler use for that target.
std::int64_t detect_targets() {
  std::int64_t targets = kAlways;
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("sse4.2") || !__builtin_cpu_supports("pclmul") || !__builtin_cpu_supports("aes")) {
    return targets;
  }
  targets |= HWY_SSE4;
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi") || !__builtin_cpu_supports("bmi2") ||
      !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("f16c")) {
    return targets;
  }
  targets |= HWY_AVX2;
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512cd")) {
    targets |= HWY_AVX3;
  }
#elif defined(__aarch64__)
  if ((::getauxval(AT_HWCAP) & HWCAP_AES) != 0) targets |= HWY_NEON;
#endif
  return targets;
}

std::atomic<std::int64_t>& forced_targets() {
  static std::atomic<std::int64_t> targets{0};
  return targets;
}

}  // namespace

ChosenTarget& GetChosenTarget() {
  static ChosenTarget chosen;
  return chosen;
}

std::int64_t SupportedTargets() {
  const std::int64_t forced = forced_targets();
  return forced != 0 ? forced : detect_targets();
}

void SetSupportedTargetsForTest(std::int64_t targets) {
  forced_targets() = targets;
  GetChosenTarget().DeInit();
}

}  // namespace hwy
