#pragma once

#include <array>

#include "stoker/base/image.h"
#include "stoker/loader/kernels/copy.h"
#include "stoker/loader/kernels/pillow/taps.h"

namespace stoker::kernels {

// Takes the centre of an output pixel to the input: (m0 x + m1 y + m2, m3 x + m4 y + m5).
using Matrix = std::array<double, 6>;

// Pillow's affine transform, with its nearest, bilinear or bicubic filter. Reads any layout; the result is planar.
ImageView warp_affine(const ImageView& in, const Matrix& matrix, Filter filter, Colour fill, Size size,
                      Scratch& memory);

}  // namespace stoker::kernels
