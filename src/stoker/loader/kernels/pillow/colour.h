#pragma once

#include <cstdint>

#include "stoker/base/image.h"

namespace stoker::kernels {

// Pillow's colour arithmetic. Every `in` is planar, not mirrored, and has the slack that base/image.h describes.
// Results are planar, and live in `memory`.

// One channel from three.
ImageView luma(const ImageView& in, Scratch& memory);

// `base + factor * (in - base)`, clamped and truncated. `base` has the size and channels of `in`; its strides for rows
// and channels may be zero.
ImageView blend(const ImageView& base, const ImageView& in, float factor, Scratch& memory);

// To 8-bit HSV and back, with `shift` added to the hue. Three channels.
ImageView shift_hue(const ImageView& in, std::uint8_t shift, Scratch& memory);

// The 3x3 smoothing that sharpness blends with; the border stays as it is.
ImageView smooth(const ImageView& in, Scratch& memory);

std::uint64_t sum_of_pixels(const ImageView& plane);

}  // namespace stoker::kernels
