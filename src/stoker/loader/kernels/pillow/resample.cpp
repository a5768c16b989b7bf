// Both passes share one kernel, which weighs whole rows. The horizontal pass transposes a strip of rows first, which
// also separates the channels at no cost.

#include "stoker/loader/kernels/pillow/resample.h"

#include <algorithm>
#include <array>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "stoker/loader/kernels/pillow/resample.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "stoker/loader/kernels/highway_pairs.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {
namespace {

constexpr int kTile = 16;
constexpr int kCacheLine = 64;

#if HWY_TARGET == HWY_SCALAR
constexpr int kLanes = kTile;
#else
constexpr int kLanes = hn::MaxLanes(kU8);
#endif

using StripRows = std::array<std::uint8_t*, kLanes>;

#if HWY_TARGET == HWY_SCALAR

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

void rows_to_columns(const StripRows& rows, std::ptrdiff_t x, std::uint8_t* columns) {
  for (int at = 0; at < kTile * kLanes; ++at) columns[at] = rows[at % kLanes][x + at / kLanes];
}

void columns_to_rows(const std::uint8_t* columns, const StripRows& rows, std::ptrdiff_t x) {
  for (int at = 0; at < kTile * kLanes; ++at) rows[at % kLanes][x + at / kLanes] = columns[at];
}

#else

using U8 = hn::Vec<hn::ScalableTag<std::uint8_t> >;

HWY_INLINE I16 broadcast_pair(const std::int16_t (&weights)[2]) {
  std::int32_t both = 0;
  std::memcpy(&both, weights, sizeof both);
  return hn::BitCast(kI16, hn::Set(kI32, both));
}

// Two rows, each pixel beside the one below it, in 16 bits.
HWY_INLINE void load_pairs(const std::uint8_t* in, std::ptrdiff_t stride, I16 (&pixels)[4]) {
  const U8 first = hn::LoadU(kU8, in);
  const U8 second = hn::LoadU(kU8, in + stride);
  const U8 halves[2] = {hn::InterleaveLower(kU8, first, second), hn::InterleaveUpper(kU8, first, second)};
  for (int half = 0; half < 2; ++half) {
    pixels[2 * half] = hn::BitCast(kI16, hn::InterleaveLower(kU8, halves[half], hn::Zero(kU8)));
    pixels[2 * half + 1] = hn::BitCast(kI16, hn::InterleaveUpper(kU8, halves[half], hn::Zero(kU8)));
  }
}

// One vector of output from `2 * count` rows of input.
HWY_INLINE void weigh_lanes(const std::uint8_t* in, std::ptrdiff_t stride, const Taps::Pair* pairs, int count,
                            int shift, std::uint8_t* out) {
  I16 pixels[4];
  I32 high[4];
  I32 low[4];
  load_pairs(in, stride, pixels);
  for (int part = 0; part < 4; ++part) {
    high[part] = multiply_pairs(pixels[part], broadcast_pair(pairs->high));
    low[part] = multiply_pairs(pixels[part], broadcast_pair(pairs->low));
  }
  for (const Taps::Pair* pair = pairs + 1; pair < pairs + count; ++pair) {
    load_pairs(in += 2 * stride, stride, pixels);
    for (int part = 0; part < 4; ++part) {
      high[part] = hn::Add(high[part], multiply_pairs(pixels[part], broadcast_pair(pair->high)));
      low[part] = hn::Add(low[part], multiply_pairs(pixels[part], broadcast_pair(pair->low)));
    }
  }
  // The last bit is rounded after narrowing, where there are half as many vectors.
  const auto doubled = [&](int part) HWY_ATTR {
    return hn::ShiftRightSame(hn::Add(hn::ShiftLeft<8>(high[part]), low[part]), shift - 1);
  };
  const auto rounded = [&](int part) HWY_ATTR {
    return hn::ShiftRight<1>(hn::Add(hn::ReorderDemote2To(kI16, doubled(part), doubled(part + 1)), hn::Set(kI16, 1)));
  };
  // Like the interleaves, narrowing works within 16-byte blocks, so it undoes them.
  hn::StoreU(pack_bytes(rounded(0), rounded(2)), kU8, out);
}

// Each 16-byte block of a vector belongs to a row `kTile` further down.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> load_blocks(Tag d, std::uint8_t* const* rows, std::ptrdiff_t x) {
  if constexpr (hn::MaxLanes(Tag()) == kTile) {
    return hn::LoadU(d, rows[0] + x);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(d, load_blocks(half, rows + hn::MaxLanes(half), x), load_blocks(half, rows, x));
  }
}

template <typename Tag>
HWY_INLINE void store_blocks(hn::Vec<Tag> blocks, Tag d, std::uint8_t* const* rows, std::ptrdiff_t x) {
  if constexpr (hn::MaxLanes(Tag()) == kTile) {
    hn::StoreU(blocks, d, rows[0] + x);
  } else {
    const hn::Half<Tag> half;
    store_blocks(hn::LowerHalf(half, blocks), half, rows, x);
    store_blocks(hn::UpperHalf(half, blocks), half, rows + hn::MaxLanes(half), x);
  }
}

// Transposes 16 x 16 bytes in each block of the vectors. Four perfect shuffles would swap the two halves of each byte's
// 8-bit address; they are done eight vectors at a time, which fit the registers.
template <typename Load, typename Store>
HWY_INLINE void transpose_tiles(Load load, Store store) {
  HWY_UNROLL(1)
  for (int half = 0; half < 2; ++half) {
    U8 rows[8];
    HWY_UNROLL(8)
    for (int y = 0; y < 8; ++y) {
      rows[y] =
          half == 0 ? hn::InterleaveLower(kU8, load(y), load(y + 8)) : hn::InterleaveUpper(kU8, load(y), load(y + 8));
    }
    HWY_UNROLL(3)
    for (int round = 0; round < 3; ++round) {
      U8 mixed[8];
      HWY_UNROLL(4)
      for (int y = 0; y < 4; ++y) {
        mixed[2 * y] = hn::InterleaveLower(kU8, rows[y], rows[y + 4]);
        mixed[2 * y + 1] = hn::InterleaveUpper(kU8, rows[y], rows[y + 4]);
      }
      HWY_UNROLL(8)
      for (int y = 0; y < 8; ++y) rows[y] = mixed[y];
    }
    HWY_UNROLL(8)
    for (int y = 0; y < 8; ++y) store(8 * half + y, rows[y]);
  }
}

// `kTile` columns from `x`, each as one vector.
HWY_INLINE void rows_to_columns(const StripRows& rows, std::ptrdiff_t x, std::uint8_t* columns) {
  transpose_tiles([&](int y) HWY_ATTR { return load_blocks(kU8, &rows[y], x); },
                  [&](int column, U8 lanes) HWY_ATTR { hn::StoreU(lanes, kU8, columns + column * kLanes); });
}

HWY_INLINE void columns_to_rows(const std::uint8_t* columns, const StripRows& rows, std::ptrdiff_t x) {
  transpose_tiles([&](int column) HWY_ATTR { return hn::LoadU(kU8, columns + column * kLanes); },
                  [&](int y, U8 blocks) HWY_ATTR { store_blocks(blocks, kU8, &rows[y], x); });
}

#endif

// The rows from `top`; those past the end of the image are `spare`.
StripRows strip_rows(const ImageView& image, int top, std::uint8_t* spare) {
  StripRows rows;
  for (int y = 0; y < kLanes; ++y) rows[y] = top + y < image.height ? image.row(top + y) : spare;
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
    const StripRows in_rows = strip_rows(in, top, in.row(top));
    for (std::ptrdiff_t x = 0; x < in_bytes; x += kTile) rows_to_columns(in_rows, x, in_strip + x * kLanes);
    // Cached pixels come from main memory, in more rows at once than the processor follows by itself.
    const StripRows next_rows = strip_rows(in, top + kLanes, in.row(top));
    std::size_t fetched = 0;
    for (int channel = 0; channel < in.channels; ++channel) {
      std::uint8_t* column = out_strip;
      for (const Taps::Window& window : taps.windows) {
        const auto ahead = static_cast<std::ptrdiff_t>(fetched / kLanes * kCacheLine);
        __builtin_prefetch(next_rows[fetched++ % kLanes] + std::min(ahead, in_bytes));
        const std::uint8_t* source = in_strip + window.first_input * stride + channel * kLanes;
        weigh_lanes(source, stride, pairs + window.first_pair, window.pair_count, shift, column);
        column += kLanes;
      }
      const StripRows out_rows = strip_rows(out.channel(channel), top, spare_row);
      for (std::ptrdiff_t x = 0; x < out.width; x += kTile) columns_to_rows(out_strip + x * kLanes, out_rows, x);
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
