#pragma once

#include <array>

#include "stoker/base/image.h"
#include "stoker/loader/kernels/copy.h"
#include "stoker/loader/kernels/pillow/taps.h"

namespace stoker::kernels {

// Takes the centre of an output pixel to the input: (m0 x + m1 y + m2, m3 x + m4 y + m5).
using Matrix = std::array<double, 6>;

// The pixels of `rect`, in an image of size `whole`.
struct ImagePart {
  ImageView pixels;
  Rect rect;
  Size whole;
};

// The `wanted` part of Pillow's affine transform to `size`, with its nearest, bilinear or bicubic filter. `in` has any
// layout, and holds every pixel that this part reads. The result is planar.
ImageView warp_affine(const ImagePart& in, const Matrix& matrix, Filter filter, Colour fill, Size size,
                      const Rect& wanted, Scratch& memory);

}  // namespace stoker::kernels
