#include "stoker/loader/kernels/pillow/colour.h"

#include <cmath>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "stoker/loader/kernels/pillow/colour.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "stoker/loader/kernels/highway_floats.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {
namespace {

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

// The middle channel of an HSV colour, rounded as Pillow's mixture of float and double rounds it.
float middle_level(float value, float saturation, float within, bool falls) {
  const auto share = static_cast<float>(saturation / 255.0);
  const auto part = static_cast<float>(within / 255.0);
  return static_cast<float>(std::round(value * (1.0 - (falls ? share * part : share * (1.0 - part)))));
}

// Pillow's roundings show in some colours. Up to HSV, float32 rounds in the same places. From there on, the exact
// fraction gives the same level, unless it is within a hair of a half.
void shift_hue_row(const ImageView& in, int y, std::uint8_t shift, const ImageView& out) {
  const hn::ScalableTag<float> d;
  const auto all = [&](float number) HWY_ATTR { return hn::Set(d, number); };
  const auto one = all(1);
  // floor(255 * share), of the exact product.
  const auto to_byte = [&](auto share) HWY_ATTR {
    const auto guess = hn::Floor(hn::Mul(share, all(255)));
    return hn::Sub(guess, hn::IfThenElseZero(hn::Lt(hn::Sub(hn::Mul(share, all(256)), guess), share), one));
  };
  const auto divided = [&](auto whole, float divisor)
                           HWY_ATTR { return hn::Floor(hn::Add(hn::Mul(whole, all(1 / divisor)), all(0.5F))); };
  for (int x = 0; x < in.width; x += static_cast<int>(hn::Lanes(d))) {
    const auto red = load_floats(d, in.row(y, 0) + x);
    const auto green = load_floats(d, in.row(y, 1) + x);
    const auto blue = load_floats(d, in.row(y, 2) + x);
    const auto value = hn::Max(red, hn::Max(green, blue));
    const auto chroma = hn::Sub(value, hn::Min(red, hn::Min(green, blue)));
    const auto is_red = hn::Eq(red, value);
    const auto is_green = hn::Eq(green, value);
    const auto next = hn::IfThenElse(is_red, green, hn::IfThenElse(is_green, blue, red));
    const auto last = hn::IfThenElse(is_red, blue, hn::IfThenElse(is_green, red, green));
    const auto start = hn::IfThenZeroElse(is_red, hn::IfThenElse(is_green, all(2), all(4)));
    // Grey has no hue; dividing by one instead gives it saturation zero, and so leaves it as it is.
    const auto depth = hn::Div(hn::Sub(value, hn::Max(next, last)), hn::Max(chroma, one));
    const auto sixths =
        hn::IfThenElse(hn::Gt(next, last), hn::Sub(hn::Add(start, one), depth), hn::Add(hn::Sub(start, one), depth));
    const auto turns = hn::Div(sixths, all(6));
    auto hue = hn::Add(to_byte(hn::Add(turns, hn::IfThenElseZero(hn::Lt(turns, hn::Zero(d)), one))), all(shift));
    hue = hn::Sub(hue, hn::IfThenElseZero(hn::Gt(hue, all(255)), all(256)));
    const auto saturation = to_byte(hn::Div(chroma, hn::Max(value, one)));

    auto sector = divided(hn::Sub(hn::Mul(hue, all(6)), all(127)), 255);
    const auto within = hn::Sub(hn::Mul(hue, all(6)), hn::Mul(sector, all(255)));
    sector = hn::IfThenZeroElse(hn::Eq(sector, all(6)), sector);
    const auto odd = hn::Sub(sector, hn::Mul(hn::Floor(hn::Mul(sector, all(0.5F))), all(2)));
    const auto lowest = divided(hn::Mul(value, hn::Sub(all(255), saturation)), 255);
    const auto dimming = hn::Mul(saturation, hn::IfThenElse(hn::Eq(odd, one), within, hn::Sub(all(255), within)));
    const auto exact = hn::Mul(value, hn::Sub(all(65025), dimming));
    auto middle = divided(exact, 65025);
    if (!hn::AllFalse(d, hn::Gt(hn::Abs(hn::Sub(exact, hn::Mul(middle, all(65025)))), all(32500)))) {
      HWY_ALIGN float lanes[4][hn::MaxLanes(d)];
      hn::Store(value, d, lanes[0]);
      hn::Store(saturation, d, lanes[1]);
      hn::Store(within, d, lanes[2]);
      hn::Store(odd, d, lanes[3]);
      for (std::size_t at = 0; at < hn::Lanes(d); ++at)
        lanes[0][at] = middle_level(lanes[0][at], lanes[1][at], lanes[2][at], lanes[3][at] == 1);
      middle = hn::Load(d, lanes[0]);
    }
    // Each channel runs through the same six sectors, two sectors after the channel before it.
    for (int c = 0; c < 3; ++c) {
      auto phase = hn::Sub(sector, all(2.0F * c));
      phase = hn::Add(phase, hn::IfThenElseZero(hn::Lt(phase, hn::Zero(d)), all(6)));
      const auto from_darkest = hn::Abs(hn::Sub(phase, all(2.5F)));
      store_floats(hn::IfThenElse(hn::Lt(from_darkest, one), lowest,
                                  hn::IfThenElse(hn::Lt(from_darkest, all(2)), middle, value)),
                   d, out.row(y, c) + x);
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
