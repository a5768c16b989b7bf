// Pillow walks a nearest-neighbour transform in fixed point where it can, else in doubles; the two round differently.

#include "stoker/loader/kernels/pillow/warp.h"

#include <algorithm>
#include <cmath>

namespace stoker::kernels {
namespace {

// Copies and fills pixels. It holds the views by value, so that byte stores cannot be taken to change them.
struct Canvas {
  ImageView in;
  Rect held;
  Size whole;
  ImageView out;
  Rect wanted;
  Colour fill;

  bool contains(double x, double y) const { return x >= 0 && x < whole.width && y >= 0 && y < whole.height; }

  void blank(int x, int y) const {
    for (int c = 0; c < std::min(out.channels, 3); ++c) out.row(y, c)[x] = fill[c];
  }

  template <typename Coordinate>
  void copy(Coordinate from_x, Coordinate from_y, int x, int y) const {
    if (!(from_x >= 0 && from_x < whole.width && from_y >= 0 && from_y < whole.height)) return blank(x, y);
    const std::uint8_t* source = &in.at(static_cast<int>(from_x) - held.left, static_cast<int>(from_y) - held.top, 0);
    for (int c = 0; c < out.channels; ++c) out.row(y, c)[x] = source[c * in.channel_stride];
  }
};

// Adds up steps in double precision, from the position of the first pixel.
void walk_in_doubles(const Canvas canvas, const Matrix& m, double row_x, double row_y) {
  for (int y = -canvas.wanted.top; y < canvas.out.height; ++y, row_x += m[1], row_y += m[4]) {
    if (y < 0) continue;
    double from_x = row_x;
    double from_y = row_y;
    for (int x = -canvas.wanted.left; x < canvas.out.width; ++x, from_x += m[0], from_y += m[3]) {
      if (x >= 0) canvas.copy(from_x, from_y, x, y);
    }
  }
}

void walk_in_fixed_point(const Canvas canvas, const Matrix& m) {
  const auto fixed = [](double value) { return static_cast<std::int64_t>(std::floor(value * 65536 + 0.5)); };
  const std::int64_t step_x = fixed(m[0]);
  const std::int64_t step_y = fixed(m[3]);
  for (int y = 0; y < canvas.out.height; ++y) {
    const int row = canvas.wanted.top + y;
    std::int64_t from_x = fixed(m[2] + m[0] * 0.5 + m[1] * 0.5) + row * fixed(m[1]) + canvas.wanted.left * step_x;
    std::int64_t from_y = fixed(m[5] + m[3] * 0.5 + m[4] * 0.5) + row * fixed(m[4]) + canvas.wanted.left * step_y;
    for (int x = 0; x < canvas.out.width; ++x, from_x += step_x, from_y += step_y) {
      canvas.copy(from_x >> 16, from_y >> 16, x, y);
    }
  }
}

bool fits_fixed_point(const Matrix& m, Size size) {
  for (const int x : {0, size.width}) {
    for (const int y : {0, size.height}) {
      const double reach = std::max(std::abs(x * m[0] + y * m[1] + m[2]), std::abs(x * m[3] + y * m[4] + m[5]));
      if (!(reach < 32768)) return false;
    }
  }
  return true;
}

template <typename Value>
double interpolate(const std::array<Value, 1>& v, double /*t*/) {
  return v[0];
}

// Interpolates between the two middle values.
template <typename Value>
double interpolate(const std::array<Value, 2>& v, double t) {
  return v[0] + (v[1] - v[0]) * t;
}

template <typename Value>
double interpolate(const std::array<Value, 4>& v, double t) {
  const double cubic = -v[0] + v[1] - v[2] + v[3];
  const double square = 2 * (v[0] - v[1]) + v[2] - v[3];
  return v[1] + t * ((v[2] - v[0]) + t * (square + t * cubic));
}

template <int kTaps, bool kTilted>
void warp_filtered(const Canvas canvas, const Matrix m, const Tilt tilt = {}) {
  const ImageView& in = canvas.in;
  for (int y = 0; y < canvas.out.height; ++y) {
    for (int x = 0; x < canvas.out.width; ++x) {
      const double to_x = canvas.wanted.left + x + 0.5;
      const double to_y = canvas.wanted.top + y + 0.5;
      const double depth = kTilted ? tilt[0] * to_x + tilt[1] * to_y + 1 : 1;
      const double from_x = (m[0] * to_x + m[1] * to_y + m[2]) / depth;
      const double from_y = (m[3] * to_x + m[4] * to_y + m[5]) / depth;
      if (kTaps == 1) {
        canvas.copy(from_x, from_y, x, y);
        continue;
      }
      if (!canvas.contains(from_x, from_y)) {
        canvas.blank(x, y);
        continue;
      }
      const int left = from_x < 0.5 ? -1 : static_cast<int>(from_x - 0.5);
      const int top = from_y < 0.5 ? -1 : static_cast<int>(from_y - 0.5);
      std::array<std::ptrdiff_t, kTaps> columns;
      std::array<const std::uint8_t*, kTaps> rows;
      for (int tap = 0; tap < kTaps; ++tap) {
        columns[tap] = std::clamp(left - canvas.held.left + tap + 1 - kTaps / 2, 0, in.width - 1) * in.pixel_stride;
        rows[tap] = in.row(std::clamp(top - canvas.held.top + tap + 1 - kTaps / 2, 0, in.height - 1));
      }
      for (int c = 0; c < in.channels; ++c) {
        std::array<double, kTaps> down;
        for (int row = 0; row < kTaps; ++row) {
          std::array<int, kTaps> across;
          for (int tap = 0; tap < kTaps; ++tap) across[tap] = rows[row][columns[tap] + c * in.channel_stride];
          down[row] = interpolate(across, from_x - 0.5 - left);
        }
        canvas.out.row(y, c)[x] = std::clamp(static_cast<int>(interpolate(down, from_y - 0.5 - top)), 0, 255);
      }
    }
  }
}

}  // namespace

ImageView warp(const ImagePart& in, const Matrix& matrix, const std::optional<Tilt>& tilt, Filter filter, Colour fill,
               Size size, const Rect& wanted, Scratch& memory) {
  const Canvas canvas{in.pixels, in.rect, in.whole, planar_image(memory, wanted.size(), in.pixels.channels),
                      wanted,    fill};
  const Matrix& m = matrix;
  if (filter == Filter::kBilinear) {
    tilt ? warp_filtered<2, true>(canvas, m, *tilt) : warp_filtered<2, false>(canvas, m);
  } else if (filter == Filter::kBicubic) {
    tilt ? warp_filtered<4, true>(canvas, m, *tilt) : warp_filtered<4, false>(canvas, m);
  } else if (tilt) {
    warp_filtered<1, true>(canvas, m, *tilt);
  } else if ((m[1] != 0 || m[3] != 0) && fits_fixed_point(m, size)) {
    walk_in_fixed_point(canvas, m);
  } else {
    walk_in_doubles(canvas, m, m[2] + m[1] * 0.5 + m[0] * 0.5, m[5] + m[4] * 0.5 + m[3] * 0.5);
  }
  return canvas.out;
}

}  // namespace stoker::kernels
