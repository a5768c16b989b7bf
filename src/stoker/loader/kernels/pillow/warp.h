#pragma once

#include <array>
#include <optional>

#include "stoker/base/image.h"
#include "stoker/loader/kernels/copy.h"
#include "stoker/loader/kernels/pillow/taps.h"

namespace stoker::kernels {

// Takes the centre of an output pixel to the input: (m0 x + m1 y + m2, m3 x + m4 y + m5).
using Matrix = std::array<double, 6>;
// In perspective, both are then divided by t0 x + t1 y + 1, which must be positive all over the output.
using Tilt = std::array<double, 2>;

// The pixels of `rect`, in an image of size `whole`.
struct ImagePart {
  ImageView pixels;
  Rect rect;
  Size whole;
};

// The `wanted` part of Pillow's transform to `size`, with its nearest, bilinear or bicubic filter. `in` has any
// layout, and holds every pixel that this part reads. The result is planar.
ImageView warp(const ImagePart& in, const Matrix& matrix, const std::optional<Tilt>& tilt, Filter filter, Colour fill,
               Size size, const Rect& wanted, Scratch& memory);

}  // namespace stoker::kernels
