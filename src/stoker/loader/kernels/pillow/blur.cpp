#include "stoker/loader/kernels/pillow/blur.h"

#include <algorithm>
#include <array>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "stoker/loader/kernels/pillow/blur.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// `taps` has the rows of the box, with one more at each end. The weights have 24 bits.
void blur_row(const std::uint8_t* const* taps, int count, std::uint32_t inner, std::uint32_t outer, int width,
              std::uint8_t* out) {
  const hn::ScalableTag<std::uint32_t> d;
  const hn::Rebind<std::uint8_t, decltype(d)> bytes;
  for (int x = 0; x < width; x += static_cast<int>(hn::Lanes(d))) {
    const auto load = [&](int tap) HWY_ATTR { return hn::PromoteTo(d, hn::LoadU(bytes, taps[tap] + x)); };
    auto box = load(1);
    for (int tap = 2; tap < count - 1; ++tap) box = hn::Add(box, load(tap));
    const auto ends = hn::Mul(hn::Add(load(0), load(count - 1)), hn::Set(d, outer));
    const auto sum = hn::Add(hn::Add(hn::Mul(box, hn::Set(d, inner)), ends), hn::Set(d, 1 << 23));
    hn::StoreU(hn::U8FromU32(hn::ShiftRight<24>(sum)), bytes, out + x);
  }
}

}  // namespace
}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::kernels {

HWY_EXPORT(blur_row);

namespace {

struct Box {
  explicit Box(float radius)
      : reach(static_cast<int>(radius) + 1),
        inner(static_cast<std::uint32_t>((1 << 24) / (radius * 2 + 1))),
        outer(((1 << 24) - (2 * reach - 1) * inner) / 2) {}

  void apply(int width, std::uint8_t* out) const {
    HWY_DYNAMIC_DISPATCH(blur_row)(taps.data(), 2 * reach + 1, inner, outer, width, out);
  }

  int reach;
  std::uint32_t inner;
  std::uint32_t outer;
  std::array<const std::uint8_t*, 2 * kMaxBlurRadius + 3> taps{};
};

}  // namespace

ImageView blur_across(const ImageView& in, float radius, Scratch& memory, Scratch& row_memory) {
  const ImageView out = planar_image(memory, in.size(), in.channels);
  Box box(radius);
  // Each row is copied one turn ahead, so that the unaligned loads need not wait for those stores.
  const std::size_t stride = in.width + 2 * box.reach + kRowSlack;
  std::uint8_t* rows = row_memory.reserve(2 * stride);
  const auto extend = [&](int y, int c) {
    std::uint8_t* row = rows + y % 2 * stride;
    std::memset(row, in.at(0, y, c), box.reach);
    std::memcpy(row + box.reach, in.row(y, c), in.width);
    std::memset(row + box.reach + in.width, in.at(in.width - 1, y, c), box.reach);
  };
  for (int c = 0; c < in.channels; ++c) {
    extend(0, c);
    for (int y = 0; y < in.height; ++y) {
      if (y + 1 < in.height) extend(y + 1, c);
      for (int tap = 0; tap <= 2 * box.reach; ++tap) box.taps[tap] = rows + y % 2 * stride + tap;
      box.apply(in.width, out.row(y, c));
    }
  }
  return out;
}

ImageView blur_down(const ImageView& in, float radius, Scratch& memory) {
  const ImageView out = planar_image(memory, in.size(), in.channels);
  Box box(radius);
  for (int c = 0; c < in.channels; ++c) {
    for (int y = 0; y < in.height; ++y) {
      for (int tap = 0; tap <= 2 * box.reach; ++tap)
        box.taps[tap] = in.row(std::clamp(y + tap - box.reach, 0, in.height - 1), c);
      box.apply(in.width, out.row(y, c));
    }
  }
  return out;
}

}  // namespace stoker::kernels
#endif
