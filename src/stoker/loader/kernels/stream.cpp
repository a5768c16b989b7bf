#include "stoker/loader/kernels/stream.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <cstring>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "stoker/loader/kernels/stream.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::size_t kLine = 64;

// Whole lines only: one that is written both ways is slower than either.
void stream_bytes(const std::uint8_t* in, std::size_t bytes, std::uint8_t* out) {
  const hn::ScalableTag<std::uint8_t> d;
  std::size_t at = std::min(bytes, -reinterpret_cast<std::uintptr_t>(out) % kLine);
  std::memcpy(out, in, at);
  for (; at + kLine <= bytes; at += kLine) {
    for (std::size_t part = at; part < at + kLine; part += hn::Lanes(d))
      hn::Stream(hn::LoadU(d, in + part), d, out + part);
  }
  std::memcpy(out + at, in + at, bytes - at);
}

void stream_pattern(std::uint64_t pattern, std::size_t bytes, std::uint8_t* out) {
  const hn::ScalableTag<std::uint64_t> d;
  const std::size_t step = hn::Lanes(d) * sizeof pattern;
  std::size_t at = 0;
  for (; at + step <= bytes; at += step) hn::Stream(hn::Set(d, pattern), d, reinterpret_cast<std::uint64_t*>(out + at));
  for (; at < bytes; at += sizeof pattern) std::memcpy(out + at, &pattern, std::min(sizeof pattern, bytes - at));
}

void stream_words(const ImageView& in, const ImageView& out) {
  const hn::ScalableTag<std::uint32_t> d;
  const std::size_t width = in.width;
  const std::size_t row_bytes = width * sizeof(std::uint32_t);
  if (in.pixel_stride == sizeof(std::uint32_t)) {
    for (int c = 0; c < in.channels; ++c) {
      for (int y = 0; y < in.height; ++y) stream_bytes(in.row(y, c), row_bytes, out.row(y, c));
    }
    return;
  }
  std::vector<std::uint32_t> rows(3 * width);
  std::uint32_t* planes = rows.data();
  for (int y = 0; y < in.height; ++y) {
    const auto* source = reinterpret_cast<const std::uint32_t*>(in.row(y));
    std::size_t x = 0;
    for (; x + hn::Lanes(d) <= width; x += hn::Lanes(d)) {
      decltype(hn::Zero(d)) channels[3];
      hn::LoadInterleaved3(d, source + 3 * x, channels[0], channels[1], channels[2]);
      for (int c = 0; c < 3; ++c) hn::StoreU(channels[c], d, planes + c * width + x);
    }
    for (x *= 3; x < 3 * width; ++x) planes[x % 3 * width + x / 3] = source[x];
    for (int c = 0; c < 3; ++c)
      stream_bytes(reinterpret_cast<std::uint8_t*>(planes + c * width), row_bytes, out.row(y, c));
  }
}

}  // namespace
}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::kernels {

HWY_EXPORT(stream_bytes);
HWY_EXPORT(stream_pattern);
HWY_EXPORT(stream_words);

void copy_past_cache(const std::uint8_t* in, std::size_t bytes, std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(stream_bytes)(in, bytes, out);
  hwy::FlushStream();
}

void fill_past_cache(std::uint64_t pattern, std::size_t bytes, std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(stream_pattern)(pattern, bytes, out);
  hwy::FlushStream();
}

void copy_words_past_cache(const ImageView& in, const ImageView& out) {
  HWY_DYNAMIC_DISPATCH(stream_words)(in, out);
  hwy::FlushStream();
}

}  // namespace stoker::kernels
#endif
