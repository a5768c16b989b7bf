#include "stoker/loader/kernels/aten/normalize.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "stoker/loader/kernels/aten/normalize.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {
namespace {

void normalize_plane(const float* in, std::size_t pixels, float mean, float deviation, float* out) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::ScalableTag<float> d;
  std::size_t at = 0;
  for (; at + hn::Lanes(d) <= pixels; at += hn::Lanes(d)) {
    hn::StoreU(hn::Div(hn::Sub(hn::LoadU(d, in + at), hn::Set(d, mean)), hn::Set(d, deviation)), d, out + at);
  }
  for (; at < pixels; ++at) out[at] = (in[at] - mean) / deviation;
}

}  // namespace
}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::kernels {

HWY_EXPORT(normalize_plane);

void normalize(const float* in, std::size_t pixels, std::span<const float> means, std::span<const float> deviations,
               float* out) {
  for (std::size_t c = 0; c < means.size(); ++c) {
    HWY_DYNAMIC_DISPATCH(normalize_plane)(in + c * pixels, pixels, means[c], deviations[c], out + c * pixels);
  }
}

}  // namespace stoker::kernels
#endif
