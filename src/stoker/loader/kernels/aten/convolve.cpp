// torch adds up all the products of the 2D kernel, row by row, rounding each time. Two 1D passes come very near to that
// sum, so only a pixel that they leave close to a half is added up in torch's way.

#include "stoker/loader/kernels/aten/convolve.h"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "stoker/loader/kernels/aten/convolve.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "stoker/loader/kernels/highway_floats.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {
namespace {

using Weights = std::span<const float>;

constexpr hn::ScalableTag<float> kFloats;
constexpr int kLanes = hn::MaxLanes(kFloats);
// Sums that do not wait for each other.
constexpr int kAtOnce = 4;
// The most that rounding moves a sum below 256.
constexpr float kRounding = 0x1p-17F;
constexpr float kLeastWeight = 1e-10F;

// How many taps at each end the 1D passes can leave out.
int faint_taps(Weights weights) {
  int count = 0;
  const int last = static_cast<int>(weights.size()) - 1;
  while (2 * count < last && std::max(weights[count], weights[last - count]) < kLeastWeight) ++count;
  return count;
}

// The most by which the two ways can differ. Adding a term cannot be wrong by more than the term.
float largest_difference(Weights across, Weights down) {
  float sum = kRounding * static_cast<float>(3 * (across.size() + down.size()) + 8);
  for (const float row : down) {
    for (const float column : across) sum += std::min(kRounding, 256 * row * column);
  }
  return sum;
}

std::uint8_t as_torch(const ImageView& plane, int x, int y, Weights across, Weights down) {
  float sum = 0;
  for (const float row : down) {
    const std::uint8_t* pixel = plane.row(y++) + x;
    for (const float column : across) sum = std::fma(static_cast<float>(*pixel++), row * column, sum);
  }
  return static_cast<std::uint8_t>(std::nearbyint(sum));
}

// Calls `use` with the weighted sum of `load(x, tap)` for each vector of a row, and up to `kAtOnce` past its end.
template <typename Load, typename Use>
HWY_INLINE void weigh_row(int width, Weights weights, Load load, Use use) {
  const int first = faint_taps(weights);
  const int end = static_cast<int>(weights.size()) - first;
  for (int x = 0; x < width; x += kAtOnce * kLanes) {
    decltype(hn::Zero(kFloats)) sums[kAtOnce];
    for (auto& sum : sums) sum = hn::Zero(kFloats);
    for (int tap = first; tap < end; ++tap) {
      const auto weight = hn::Set(kFloats, weights[tap]);
      HWY_UNROLL(4)
      for (int part = 0; part < kAtOnce; ++part)
        sums[part] = hn::MulAdd(load(x + part * kLanes, tap), weight, sums[part]);
    }
    HWY_UNROLL(4)
    for (int part = 0; part < kAtOnce; ++part) use(x + part * kLanes, sums[part]);
  }
}

void convolve_plane(const ImageView in, Weights across, Weights down, const ImageView out, Scratch& row_memory) {
  const std::size_t row_floats = in.width + 2 * kAtOnce * kLanes;
  auto* columns = reinterpret_cast<float*>(row_memory.reserve(row_floats * sizeof(float)));
  std::fill_n(columns, row_floats, 0.0F);
  const float surest = 0.5F - largest_difference(across, down);
  for (int y = 0; y < out.height; ++y) {
    weigh_row(
        in.width, down, [&](int x, int tap) HWY_ATTR { return load_floats(kFloats, in.row(y + tap) + x); },
        [&](int x, auto sum) HWY_ATTR { hn::StoreU(sum, kFloats, columns + x); });
    weigh_row(
        out.width, across, [&](int x, int tap) HWY_ATTR { return hn::LoadU(kFloats, columns + x + tap); },
        [&](int x, auto sum) HWY_ATTR {
          if (x >= out.width) return;
          const auto level = hn::Round(sum);
          store_floats(level, kFloats, out.row(y) + x);
          const auto distance = hn::Abs(hn::Sub(sum, level));
          if (hn::AllTrue(kFloats, hn::Lt(distance, hn::Set(kFloats, surest)))) return;
          HWY_ALIGN float distances[kLanes];
          hn::Store(distance, kFloats, distances);
          for (int lane = 0; lane < std::min(kLanes, out.width - x); ++lane) {
            if (distances[lane] >= surest) out.row(y)[x + lane] = as_torch(in, x + lane, y, across, down);
          }
        });
  }
}

}  // namespace
}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::kernels {

HWY_EXPORT(convolve_plane);

ImageView convolve(const ImageView& in, std::span<const float> across, std::span<const float> down, Scratch& memory,
                   Scratch& row_memory) {
  const Size size{in.width + 1 - static_cast<int>(across.size()), in.height + 1 - static_cast<int>(down.size())};
  const ImageView out = planar_image(memory, size, in.channels);
  for (int c = 0; c < in.channels; ++c) {
    HWY_DYNAMIC_DISPATCH(convolve_plane)(in.channel(c), across, down, out.channel(c), row_memory);
  }
  return out;
}

}  // namespace stoker::kernels
#endif
