#include "stoker/loader/kernels/aten/normalize.h"

#include <hwy/cache_control.h>

#include <cstdint>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "stoker/loader/kernels/aten/normalize.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {
namespace {

// A result of this size has left the processor's caches by the time that it is read.
constexpr std::size_t kLargeCount = 1 << 18;

// The channels take turns.
void normalize_run(const float* in, std::size_t count, std::span<const float> means, std::span<const float> deviations,
                   float* out) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::ScalableTag<float> d;
  const std::size_t period = means.size() * hn::Lanes(d);
  std::vector<float> terms(2 * period);
  for (std::size_t at = 0; at < period; ++at) {
    terms[at] = means[at % means.size()];
    terms[period + at] = deviations[at % means.size()];
  }
  const float* mean = terms.data();
  const float* deviation = mean + period;
  std::size_t at = 0;
  const auto is_aligned = [&] { return reinterpret_cast<std::uintptr_t>(out + at) % 64 == 0; };
  for (; means.size() == 1 && at < count && !is_aligned(); ++at) out[at] = (in[at] - *mean) / *deviation;
  const bool stream = count >= kLargeCount && is_aligned();
  for (std::size_t phase = 0; at + hn::Lanes(d) <= count; at += hn::Lanes(d)) {
    const auto values =
        hn::Div(hn::Sub(hn::LoadU(d, in + at), hn::LoadU(d, mean + phase)), hn::LoadU(d, deviation + phase));
    stream ? hn::Stream(values, d, out + at) : hn::StoreU(values, d, out + at);
    phase = phase + hn::Lanes(d) == period ? 0 : phase + hn::Lanes(d);
  }
  for (; at < count; ++at) out[at] = (in[at] - mean[at % period]) / deviation[at % period];
  if (stream) hwy::FlushStream();
}

}  // namespace
}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::kernels {

HWY_EXPORT(normalize_run);

void normalize(const float* in, std::size_t pixels, bool interleaved, std::span<const float> means,
               std::span<const float> deviations, float* out) {
  if (interleaved) return HWY_DYNAMIC_DISPATCH(normalize_run)(in, pixels * means.size(), means, deviations, out);
  for (std::size_t c = 0; c < means.size(); ++c) {
    HWY_DYNAMIC_DISPATCH(normalize_run)(in + c * pixels, pixels, means.subspan(c, 1), deviations.subspan(c, 1),
                                        out + c * pixels);
  }
}

}  // namespace stoker::kernels
#endif
