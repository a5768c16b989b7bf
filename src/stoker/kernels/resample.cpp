// Both passes share one kernel, which weighs whole rows. The horizontal pass transposes a strip of rows first, which
// also separates the channels at no cost.

#include "stoker/kernels/resample.h"

#include <algorithm>
#include <array>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "stoker/kernels/resample.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "stoker/kernels/highway_pairs.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {
namespace {

constexpr int kTile = 16;
using TileRows = std::array<std::uint8_t*, kTile>;

#if HWY_TARGET == HWY_SCALAR

constexpr int kLanes = kTile;

void weigh_lanes(const std::uint8_t* in, std::ptrdiff_t stride, const Taps::Pair* pairs, int count, int shift,
                 std::uint8_t* out) {
  for (int lane = 0; lane < kLanes; ++lane) {
    int sum = 1 << (shift - 1);
    for (int tap = 0; tap < 2 * count; ++tap) {
      sum += (pairs[tap / 2].high[tap % 2] * 256 + pairs[tap / 2].low[tap % 2]) * in[tap * stride + lane];
    }
    out[lane] = static_cast<std::uint8_t>(std::clamp(sum >> shift, 0, 255));
  }
}

template <typename InRow, typename OutRow>
void transpose_tile(InRow in_row, OutRow out_row) {
  for (int y = 0; y < kTile; ++y) {
    for (int x = 0; x < kTile; ++x) out_row(x)[y] = in_row(y)[x];
  }
}

#else

constexpr int kLanes = hn::MaxLanes(kU8);

HWY_INLINE I16 broadcast_pair(const std::int16_t (&weights)[2]) {
  std::int32_t both = 0;
  std::memcpy(&both, weights, sizeof both);
  return hn::BitCast(kI16, hn::Set(kI32, both));
}

// One vector of output from `2 * count` rows of input.
HWY_INLINE void weigh_lanes(const std::uint8_t* in, std::ptrdiff_t stride, const Taps::Pair* pairs, int count,
                            int shift, std::uint8_t* out) {
  I32 high[4];
  I32 low[4];
  for (int part = 0; part < 4; ++part) {
    high[part] = hn::Zero(kI32);
    low[part] = hn::Set(kI32, 1 << (shift - 1));
  }
  for (const Taps::Pair* pair = pairs; pair != pairs + count; ++pair, in += 2 * stride) {
    const auto first = hn::LoadU(kU8, in);
    const auto second = hn::LoadU(kU8, in + stride);
    const auto lower = hn::BitCast(kI16, hn::InterleaveLower(kU8, first, second));
    const auto upper = hn::BitCast(kI16, hn::InterleaveUpper(kU8, first, second));
    const auto zero = hn::Zero(kU8);
    const I16 pixels[4] = {hn::BitCast(kI16, hn::InterleaveLower(kU8, hn::BitCast(kU8, lower), zero)),
                           hn::BitCast(kI16, hn::InterleaveUpper(kU8, hn::BitCast(kU8, lower), zero)),
                           hn::BitCast(kI16, hn::InterleaveLower(kU8, hn::BitCast(kU8, upper), zero)),
                           hn::BitCast(kI16, hn::InterleaveUpper(kU8, hn::BitCast(kU8, upper), zero))};
    const I16 high_weights = broadcast_pair(pair->high);
    const I16 low_weights = broadcast_pair(pair->low);
    for (int part = 0; part < 4; ++part) {
      high[part] = hn::Add(high[part], multiply_pairs(pixels[part], high_weights));
      low[part] = hn::Add(low[part], multiply_pairs(pixels[part], low_weights));
    }
  }
  const auto total = [&](int part) HWY_ATTR {
    return hn::ShiftRightSame(hn::Add(hn::ShiftLeft<8>(high[part]), low[part]), shift);
  };
  const auto to_bytes = [](I32 a, I32 b) HWY_ATTR {
    return hn::Min(hn::Max(hn::ReorderDemote2To(kI16, a, b), hn::Zero(kI16)), hn::Set(kI16, 255));
  };
  // Like the interleaves above, narrowing works within 16-byte blocks, so it undoes them.
  alignas(16) static constexpr std::uint8_t kEvenThenOdd[16] = {0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15};
  const I16 mixed = hn::Or(to_bytes(total(0), total(1)), hn::ShiftLeft<8>(to_bytes(total(2), total(3))));
  hn::StoreU(hn::TableLookupBytes(hn::BitCast(kU8, mixed), hn::LoadDup128(kU8, kEvenThenOdd)), kU8, out);
}

template <typename InRow, typename OutRow>
HWY_INLINE void transpose_tile(InRow in_row, OutRow out_row) {
  const hn::FixedTag<std::uint8_t, kTile> d;
  hn::Vec<decltype(d)> rows[kTile];
  hn::Vec<decltype(d)> mixed[kTile];
  HWY_UNROLL(16)
  for (int y = 0; y < kTile; ++y) rows[y] = hn::LoadU(d, in_row(y));
  // Four perfect shuffles of 256 bytes swap the two halves of each byte's 8-bit address.
  HWY_UNROLL(4)
  for (int round = 0; round < 4; ++round) {
    HWY_UNROLL(8)
    for (int y = 0; y < kTile / 2; ++y) {
      mixed[2 * y] = hn::InterleaveLower(d, rows[y], rows[y + kTile / 2]);
      mixed[2 * y + 1] = hn::InterleaveUpper(d, rows[y], rows[y + kTile / 2]);
    }
    HWY_UNROLL(16)
    for (int y = 0; y < kTile; ++y) rows[y] = mixed[y];
  }
  HWY_UNROLL(16)
  for (int y = 0; y < kTile; ++y) hn::StoreU(rows[y], d, out_row(y));
}

#endif

// Sixteen rows from `top`; those past the end of the image are `spare`.
TileRows tile_rows(const ImageView& image, int top, std::uint8_t* spare) {
  TileRows rows;
  for (int y = 0; y < kTile; ++y) rows[y] = top + y < image.height ? image.row(top + y) : spare;
  return rows;
}

void vertical_pass(const ImageView& in, const Taps& taps, const ImageView& out) {
  const std::ptrdiff_t row_bytes = in.width * in.pixel_stride;
  for (int y = 0; y < out.height; ++y) {
    const Taps::Window window = taps.windows[y];
    const Taps::Pair* pairs = &taps.pairs[window.first_pair];
    const std::uint8_t* source = in.row(window.first_input);
    std::uint8_t* target = out.row(y);
    const std::ptrdiff_t stride = in.row_stride;
    const int shift = taps.shift;
    for (std::ptrdiff_t x = 0; x < row_bytes; x += kLanes) {
      weigh_lanes(source + x, stride, pairs, window.pair_count, shift, target + x);
    }
  }
}

// `in` is one plane, or interleaved.
void horizontal_pass(const ImageView& in, const Taps& taps, const ImageView& out, Scratch& strips) {
  const std::ptrdiff_t in_bytes = in.width * in.pixel_stride;
  const std::ptrdiff_t in_columns = in_bytes + in.pixel_stride + kTile;
  const std::ptrdiff_t out_columns = out.width + kTile;
  std::uint8_t* in_strip = strips.reserve((in_columns + out_columns) * kLanes + out_columns);
  std::uint8_t* out_strip = in_strip + in_columns * kLanes;
  std::uint8_t* spare_row = out_strip + out_columns * kLanes;
  const std::ptrdiff_t stride = in.pixel_stride * kLanes;
  const int shift = taps.shift;
  const Taps::Pair* pairs = taps.pairs.data();

  for (int top = 0; top < in.height; top += kLanes) {
    const int rows_here = std::min(kLanes, in.height - top);
    for (int lane = 0; lane < rows_here; lane += kTile) {
      const TileRows rows = tile_rows(in, top + lane, in.row(top));
      for (std::ptrdiff_t x = 0; x < in_bytes; x += kTile) {
        transpose_tile([&](int y) { return rows[y] + x; }, [=](int y) { return in_strip + (x + y) * kLanes + lane; });
      }
    }
    for (int channel = 0; channel < in.channels; ++channel) {
      std::uint8_t* column = out_strip;
      for (const Taps::Window& window : taps.windows) {
        const std::uint8_t* source = in_strip + window.first_input * stride + channel * kLanes;
        weigh_lanes(source, stride, pairs + window.first_pair, window.pair_count, shift, column);
        column += kLanes;
      }
      for (int lane = 0; lane < rows_here; lane += kTile) {
        const TileRows rows = tile_rows(out.channel(channel), top + lane, spare_row);
        for (std::ptrdiff_t x = 0; x < out.width; x += kTile) {
          transpose_tile([=](int y) { return out_strip + (x + y) * kLanes + lane; },
                         [&](int y) { return rows[y] + x; });
        }
      }
    }
  }
}

}  // namespace
}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::kernels {

HWY_EXPORT(vertical_pass);
HWY_EXPORT(horizontal_pass);

ImageView resample_vertically(const ImageView& in, const Taps& taps, Scratch& memory) {
  const Size size{in.width, static_cast<int>(taps.windows.size())};
  if (in.pixel_stride > 1) {
    const ImageView out = interleaved_image(memory, size, in.channels, static_cast<int>(in.pixel_stride));
    HWY_DYNAMIC_DISPATCH(vertical_pass)(in, taps, out);
    return out;
  }
  const ImageView out = planar_image(memory, size, in.channels);
  for (int c = 0; c < in.channels; ++c) HWY_DYNAMIC_DISPATCH(vertical_pass)(in.channel(c), taps, out.channel(c));
  return out;
}

ImageView resample_horizontally(const ImageView& in, const Taps& taps, Scratch& memory, Scratch& strips) {
  const ImageView out = planar_image(memory, {static_cast<int>(taps.windows.size()), in.height}, in.channels);
  if (in.pixel_stride > 1) {
    HWY_DYNAMIC_DISPATCH(horizontal_pass)(in, taps, out, strips);
    return out;
  }
  for (int c = 0; c < in.channels; ++c) {
    HWY_DYNAMIC_DISPATCH(horizontal_pass)(in.channel(c), taps, out.channel(c), strips);
  }
  return out;
}

}  // namespace stoker::kernels
#endif
