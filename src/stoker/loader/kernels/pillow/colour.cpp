#include "stoker/loader/kernels/pillow/colour.h"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "stoker/loader/kernels/pillow/colour.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename D>
HWY_INLINE auto load_floats(D d, const std::uint8_t* pixels) {
  return hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<D>(), hn::LoadU(hn::Rebind<std::uint8_t, D>(), pixels)));
}

// Truncates, and saturates to 0..255.
template <typename D>
HWY_INLINE void store_floats(hn::Vec<D> values, D /*d*/, std::uint8_t* pixels) {
  const hn::Rebind<std::uint8_t, D> bytes;
  hn::StoreU(hn::DemoteTo(bytes, hn::ConvertTo(hn::RebindToSigned<D>(), values)), bytes, pixels);
}

void luma_row(const std::uint8_t* HWY_RESTRICT red, const std::uint8_t* HWY_RESTRICT green,
              const std::uint8_t* HWY_RESTRICT blue, int width, std::uint8_t* HWY_RESTRICT out) {
  for (int x = 0; x < width; ++x) {
    out[x] = static_cast<std::uint8_t>((19595U * red[x] + 38470U * green[x] + 7471U * blue[x] + 32768U) >> 16);
  }
}

void blend_row(const std::uint8_t* base, const std::uint8_t* in, int width, float factor, std::uint8_t* out) {
  const hn::ScalableTag<float> d;
  for (int x = 0; x < width; x += static_cast<int>(hn::Lanes(d))) {
    const auto from = load_floats(d, base + x);
    store_floats(hn::Add(from, hn::Mul(hn::Set(d, factor), hn::Sub(load_floats(d, in + x), from))), d, out + x);
  }
}

// Pillow mixes float and double here, and each rounding shows in some colour, so this rounds in the same places.
void shift_hue_row(const ImageView& in, int y, std::uint8_t shift, const ImageView& out) {
  const hn::ScalableTag<double> d;
  const hn::Rebind<float, decltype(d)> f;
  const auto wide = [&](auto floats) HWY_ATTR { return hn::PromoteTo(d, floats); };
  const auto as_float = [&](auto doubles) HWY_ATTR { return wide(hn::DemoteTo(f, doubles)); };
  const auto one = hn::Set(d, 1);
  const auto full = hn::Set(d, 255);
  const auto six = hn::Set(d, 6);
  for (int x = 0; x < in.width; x += static_cast<int>(hn::Lanes(d))) {
    const auto red = load_floats(f, in.row(y, 0) + x);
    const auto green = load_floats(f, in.row(y, 1) + x);
    const auto blue = load_floats(f, in.row(y, 2) + x);
    const auto top = hn::Max(red, hn::Max(green, blue));
    const auto chroma = hn::Sub(top, hn::Min(red, hn::Min(green, blue)));
    // Grey has no hue; dividing by one instead gives it saturation zero, and so leaves it as it is.
    const auto depth = [&](auto channel)
                           HWY_ATTR { return wide(hn::Div(hn::Sub(top, channel), hn::Max(chroma, hn::Set(f, 1)))); };
    const auto value = wide(top);
    const auto sixths = as_float(hn::IfThenElse(
        hn::Eq(wide(red), value), hn::Sub(depth(blue), depth(green)),
        hn::IfThenElse(hn::Eq(wide(green), value), hn::Sub(hn::Add(hn::Set(d, 2), depth(red)), depth(blue)),
                       hn::Sub(hn::Add(hn::Set(d, 4), depth(green)), depth(red)))));
    const auto turns = hn::Add(hn::Div(sixths, six), one);
    auto hue = hn::Add(hn::Floor(hn::Mul(as_float(hn::Sub(turns, hn::Floor(turns))), full)), hn::Set(d, shift));
    hue = hn::Sub(hue, hn::IfThenElseZero(hn::Gt(hue, full), hn::Set(d, 256)));
    const auto saturation_byte = hn::Floor(hn::Mul(wide(hn::Div(chroma, hn::Max(top, hn::Set(f, 1)))), full));

    const auto position = hn::Div(hn::Mul(hue, six), full);
    auto sector = hn::Floor(position);
    const auto within = as_float(hn::Sub(position, sector));
    sector = hn::IfThenZeroElse(hn::Eq(sector, six), sector);
    const auto saturation = as_float(hn::Div(saturation_byte, full));
    const auto dimmed = [&](auto share) HWY_ATTR {
      return hn::Floor(hn::Add(hn::Mul(value, hn::Sub(one, share)), hn::Set(d, 0.5)));
    };
    const auto lowest = dimmed(saturation);
    const auto falling = dimmed(as_float(hn::Mul(saturation, within)));
    const auto rising = dimmed(hn::Mul(saturation, hn::Sub(one, within)));
    // Each channel runs through the same six sectors, two sectors after the channel before it.
    for (int c = 0; c < 3; ++c) {
      auto phase = hn::Sub(sector, hn::Set(d, 2 * c));
      phase = hn::Add(phase, hn::IfThenElseZero(hn::Lt(phase, hn::Zero(d)), six));
      auto level = hn::IfThenElse(hn::Eq(phase, one), falling, value);
      level = hn::IfThenElse(hn::And(hn::Gt(phase, one), hn::Lt(phase, hn::Set(d, 4))), lowest, level);
      level = hn::IfThenElse(hn::Eq(phase, hn::Set(d, 4)), rising, level);
      store_floats(hn::DemoteTo(f, level), f, out.row(y, c) + x);
    }
  }
}

void smooth_row(const std::uint8_t* HWY_RESTRICT above, const std::uint8_t* HWY_RESTRICT row,
                const std::uint8_t* HWY_RESTRICT below, int width, std::uint8_t* HWY_RESTRICT out) {
  for (int x = 1; x < width - 1; ++x) {
    const auto sum = static_cast<std::uint16_t>(above[x - 1] + above[x] + above[x + 1] + row[x - 1] + 5 * row[x] +
                                                row[x + 1] + below[x - 1] + below[x] + below[x + 1] + 6);
    out[x] = static_cast<std::uint8_t>(sum / 13);
  }
}

}  // namespace
}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::kernels {

HWY_EXPORT(luma_row);
HWY_EXPORT(blend_row);
HWY_EXPORT(shift_hue_row);
HWY_EXPORT(smooth_row);

ImageView luma(const ImageView& in, Scratch& memory) {
  const ImageView out = planar_image(memory, in.size(), 1);
  for (int y = 0; y < in.height; ++y) {
    HWY_DYNAMIC_DISPATCH(luma_row)(in.row(y, 0), in.row(y, 1), in.row(y, 2), in.width, out.row(y));
  }
  return out;
}

ImageView blend(const ImageView& base, const ImageView& in, float factor, Scratch& memory) {
  const ImageView out = planar_image(memory, in.size(), in.channels);
  for (int c = 0; c < in.channels; ++c) {
    for (int y = 0; y < in.height; ++y) {
      HWY_DYNAMIC_DISPATCH(blend_row)(base.row(y, c), in.row(y, c), in.width, factor, out.row(y, c));
    }
  }
  return out;
}

ImageView shift_hue(const ImageView& in, std::uint8_t shift, Scratch& memory) {
  const ImageView out = planar_image(memory, in.size(), 3);
  for (int y = 0; y < in.height; ++y) HWY_DYNAMIC_DISPATCH(shift_hue_row)(in, y, shift, out);
  return out;
}

ImageView smooth(const ImageView& in, Scratch& memory) {
  const ImageView out = planar_image(memory, in.size(), in.channels);
  for (int c = 0; c < in.channels; ++c) {
    for (int y = 0; y < in.height; ++y) {
      std::memcpy(out.row(y, c), in.row(y, c), in.width);
      if (y == 0 || y == in.height - 1) continue;
      HWY_DYNAMIC_DISPATCH(smooth_row)(in.row(y - 1, c), in.row(y, c), in.row(y + 1, c), in.width, out.row(y, c));
    }
  }
  return out;
}

std::uint64_t sum_of_pixels(const ImageView& plane) {
  std::uint64_t sum = 0;
  for (int y = 0; y < plane.height; ++y) {
    const std::uint8_t* row = plane.row(y);
    for (int x = 0; x < plane.width; ++x) sum += row[x];
  }
  return sum;
}

}  // namespace stoker::kernels
#endif
