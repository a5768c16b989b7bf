// Included once for each instruction set, after hwy/highway.h, by Highway's convention for such headers.
#if defined(STOKER_KERNELS_HIGHWAY_PAIRS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STOKER_KERNELS_HIGHWAY_PAIRS_H
#undef STOKER_KERNELS_HIGHWAY_PAIRS_H
#else
#define STOKER_KERNELS_HIGHWAY_PAIRS_H
#endif

#include <hwy/highway.h>

#include <cstdint>

// Multiply-adds of neighbouring 16-bit lanes, on which resampling and the inverse DCT both rest.
HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

#if HWY_TARGET != HWY_SCALAR

inline constexpr hn::ScalableTag<std::uint8_t> kU8;
inline constexpr hn::ScalableTag<std::int16_t> kI16;
inline constexpr hn::ScalableTag<std::int32_t> kI32;
using I16 = hn::Vec<hn::ScalableTag<std::int16_t>>;
using I32 = hn::Vec<hn::ScalableTag<std::int32_t>>;

// a[2i] * b[2i] + a[2i + 1] * b[2i + 1]
HWY_INLINE I32 multiply_pairs(I16 a, I16 b) {
  I32 odd = hn::Zero(kI32);
  const I32 even = hn::ReorderWidenMulAccumulate(kI32, a, b, hn::Zero(kI32), odd);
  return hn::RearrangeToOddPlusEven(even, odd);
}

#endif

}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
