#include "stoker/loader/kernels/aten/photometric.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "stoker/loader/kernels/aten/photometric.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "stoker/loader/kernels/highway_floats.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<float> kFloats;
constexpr int kLanes = hn::MaxLanes(kFloats);
using Floats = hn::Vec<hn::ScalableTag<float> >;

HWY_INLINE Floats all(float number) { return hn::Set(kFloats, number); }

// `sum + weight * values`. v2 rounds once, and v1 after each step.
HWY_INLINE Floats add_weighted(Floats sum, float weight, Floats values, TensorApi api) {
  if (api == TensorApi::kV1) return hn::Add(sum, hn::Mul(all(weight), values));
#if HWY_NATIVE_FMA
  return hn::MulAdd(all(weight), values, sum);
#else
  HWY_ALIGN float lanes[2][kLanes];
  hn::Store(sum, kFloats, lanes[0]);
  hn::Store(values, kFloats, lanes[1]);
  for (int at = 0; at < kLanes; ++at) lanes[0][at] = std::fma(weight, lanes[1][at], lanes[0][at]);
  return hn::Load(kFloats, lanes[0]);
#endif
}

HWY_INLINE Floats luma_at(const ImageView& in, int x, int y, TensorApi api) {
  const Floats red = hn::Mul(load_floats(kFloats, in.row(y, 0) + x), all(0.2989F));
  const Floats with_green = add_weighted(red, 0.587F, load_floats(kFloats, in.row(y, 1) + x), api);
  return hn::Floor(add_weighted(with_green, 0.114F, load_floats(kFloats, in.row(y, 2) + x), api));
}

// The views are passed by value, so that byte stores cannot be taken to change them.
void tensor_luma_rows(const ImageView in, TensorApi api, const ImageView out) {
  for (int y = 0; y < in.height; ++y) {
    for (int x = 0; x < in.width; x += kLanes) store_floats(luma_at(in, x, y, api), kFloats, out.row(y) + x);
  }
}

void tensor_blend_rows(const ImageView in, double factor, std::optional<float> level, TensorApi api,
                       const ImageView out) {
  const Floats own = all(static_cast<float>(factor));
  const auto rest = static_cast<float>(1 - factor);
  for (int y = 0; y < in.height; ++y) {
    for (int x = 0; x < in.width; x += kLanes) {
      const Floats base = level ? all(*level) : luma_at(in, x, y, api);
      for (int c = 0; c < in.channels; ++c) {
        const Floats scaled = hn::Mul(load_floats(kFloats, in.row(y, c) + x), own);
        store_floats(add_weighted(scaled, rest, base, api), kFloats, out.row(y, c) + x);
      }
    }
  }
}

// For values from -1 to 2.
HWY_INLINE Floats wrapped(Floats turns) {
  const Floats below_one = hn::Sub(turns, hn::IfThenElseZero(hn::Ge(turns, all(1)), all(1)));
  return hn::Add(below_one, hn::IfThenElseZero(hn::Lt(turns, all(0)), all(1)));
}

void tensor_shift_hue_rows(const ImageView in, float turns, TensorApi api, const ImageView out) {
  const Floats one = all(1);
  const auto divided = [&](Floats values, double divisor) HWY_ATTR {
    return api == TensorApi::kV1 ? hn::Div(values, all(static_cast<float>(divisor)))
                                 : hn::Mul(values, all(static_cast<float>(1 / divisor)));
  };
  for (int y = 0; y < in.height; ++y) {
    for (int x = 0; x < in.width; x += kLanes) {
      const Floats red = divided(load_floats(kFloats, in.row(y, 0) + x), 255);
      const Floats green = divided(load_floats(kFloats, in.row(y, 1) + x), 255);
      const Floats blue = divided(load_floats(kFloats, in.row(y, 2) + x), 255);
      const Floats value = hn::Max(red, hn::Max(green, blue));
      const Floats chroma = hn::Sub(value, hn::Min(red, hn::Min(green, blue)));
      const auto is_grey = hn::Eq(chroma, all(0));
      const auto is_red = hn::Eq(red, value);
      const auto is_green = hn::Eq(green, value);
      const auto depth = [&](Floats channel) HWY_ATTR {
        return hn::Div(hn::Sub(value, channel), hn::IfThenElse(is_grey, one, chroma));
      };
      const Floats next = hn::IfThenElse(is_red, green, hn::IfThenElse(is_green, blue, red));
      const Floats last = hn::IfThenElse(is_red, blue, hn::IfThenElse(is_green, red, green));
      const Floats start = hn::IfThenZeroElse(is_red, hn::IfThenElse(is_green, all(2), all(4)));
      const Floats hue = wrapped(hn::Add(divided(hn::Sub(hn::Add(start, depth(last)), depth(next)), 6), one));
      const Floats saturation = hn::Div(chroma, hn::IfThenElse(is_grey, one, value));

      const Floats sixths = hn::Mul(wrapped(hn::Add(hue, all(turns))), all(6));
      const Floats sector = hn::Floor(sixths);
      const Floats within = hn::Sub(sixths, sector);
      const Floats lowest = hn::Sub(one, saturation);
      const Floats falling = hn::Sub(one, hn::Mul(saturation, within));
      const Floats rising = api == TensorApi::kV1 ? hn::Sub(one, hn::Mul(saturation, hn::Sub(one, within)))
                                                  : hn::Add(hn::Mul(saturation, within), lowest);
      // Each channel runs through the same six sectors, two sectors after the channel before it.
      for (int c = 0; c < 3; ++c) {
        Floats phase = hn::Sub(sector, all(2.0F * static_cast<float>(c)));
        phase = hn::Add(phase, hn::IfThenElseZero(hn::Lt(phase, all(0)), all(6)));
        Floats share = hn::IfThenElse(hn::Lt(hn::Abs(hn::Sub(phase, all(2.5F))), one), lowest, one);
        share = hn::IfThenElse(hn::Eq(phase, one), falling, hn::IfThenElse(hn::Eq(phase, all(4)), rising, share));
        store_floats(hn::Mul(hn::Min(hn::Mul(share, value), one), all(255.999F)), kFloats, out.row(y, c) + x);
      }
    }
  }
}

}  // namespace
}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::kernels {

HWY_EXPORT(tensor_luma_rows);
HWY_EXPORT(tensor_blend_rows);
HWY_EXPORT(tensor_shift_hue_rows);

ImageView tensor_luma(const ImageView& in, TensorApi api, Scratch& memory) {
  const ImageView out = planar_image(memory, in.size(), 1);
  HWY_DYNAMIC_DISPATCH(tensor_luma_rows)(in, api, out);
  return out;
}

ImageView tensor_blend(const ImageView& in, double factor, std::optional<float> level, TensorApi api, Scratch& memory) {
  const ImageView out = planar_image(memory, in.size(), in.channels);
  HWY_DYNAMIC_DISPATCH(tensor_blend_rows)(in, factor, level, api, out);
  return out;
}

ImageView tensor_shift_hue(const ImageView& in, float turns, TensorApi api, Scratch& memory) {
  const ImageView out = planar_image(memory, in.size(), 3);
  HWY_DYNAMIC_DISPATCH(tensor_shift_hue_rows)(in, turns, api, out);
  return out;
}

}  // namespace stoker::kernels
#endif
