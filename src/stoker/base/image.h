#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "stoker/base/scratch.h"

namespace stoker {

struct Size {
  int width = 0;
  int height = 0;

  std::int64_t pixels() const { return std::int64_t{width} * height; }
  bool operator==(const Size&) const = default;
};

struct Rect {
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;

  static Rect covering(Size size) { return {0, 0, size.width, size.height}; }
  Size size() const { return {width, height}; }
  int right() const { return left + width; }
  int bottom() const { return top + height; }
  // With a margin on each side, as far as an image of `size` has one.
  Rect grown(int margin, Size size) const {
    const int x = std::max(left - margin, 0);
    const int y = std::max(top - margin, 0);
    return {x, y, std::min(right() + margin, size.width) - x, std::min(bottom() + margin, size.height) - y};
  }
  bool operator==(const Rect&) const = default;
};

// 8-bit pixels in any layout; it owns nothing. Strides are in bytes, and may be negative (flipped) or, for channels,
// zero (grey shown as RGB), so that crops and flips move no pixel.
struct ImageView {
  std::uint8_t* data = nullptr;
  int width = 0;
  int height = 0;
  int channels = 0;
  std::ptrdiff_t pixel_stride = 0;
  std::ptrdiff_t row_stride = 0;
  std::ptrdiff_t channel_stride = 0;

  Size size() const { return {width, height}; }
  std::uint8_t* row(int y, int channel = 0) const { return data + y * row_stride + channel * channel_stride; }
  std::uint8_t& at(int x, int y, int channel) const { return row(y, channel)[x * pixel_stride]; }

  ImageView cropped(const Rect& rect) const {
    return {&at(rect.left, rect.top, 0), rect.width, rect.height, channels, pixel_stride, row_stride, channel_stride};
  }
  ImageView mirrored() const {
    return {&at(width - 1, 0, 0), width, height, channels, -pixel_stride, row_stride, channel_stride};
  }
  ImageView upside_down() const {
    return {row(height - 1), width, height, channels, pixel_stride, -row_stride, channel_stride};
  }
  ImageView channel(int index) const { return {row(0, index), width, height, 1, pixel_stride, row_stride, 0}; }
  // The first channel, `count` times.
  ImageView repeated(int count) const { return {data, width, height, count, pixel_stride, row_stride, 0}; }
};

// Vector kernels run past the end of a row by less than this many bytes, and one row past either end of an image.
// So their images come from the two functions below, which leave that room.
inline constexpr std::size_t kRowSlack = 128;

namespace detail {

inline std::ptrdiff_t aligned_row(std::size_t bytes) {
  return static_cast<std::ptrdiff_t>((bytes + Scratch::kAlignment - 1) / Scratch::kAlignment * Scratch::kAlignment);
}

inline std::uint8_t* reserve_rows(Scratch& memory, std::ptrdiff_t row_stride, std::size_t rows) {
  return memory.reserve(row_stride * (rows + 2) + kRowSlack) + row_stride;
}

}  // namespace detail

// One plane for each channel.
inline ImageView planar_image(Scratch& memory, Size size, int channels) {
  const std::ptrdiff_t stride = detail::aligned_row(size.width);
  std::uint8_t* data = detail::reserve_rows(memory, stride, static_cast<std::size_t>(size.height) * channels);
  return {data, size.width, size.height, channels, 1, stride, stride * size.height};
}

// Each pixel's channels side by side, in `pixel_stride` bytes.
inline ImageView interleaved_image(Scratch& memory, Size size, int channels, int pixel_stride) {
  const std::ptrdiff_t stride = detail::aligned_row(static_cast<std::size_t>(size.width) * pixel_stride);
  return {
      detail::reserve_rows(memory, stride, size.height), size.width, size.height, channels, pixel_stride, stride, 1};
}

}  // namespace stoker
