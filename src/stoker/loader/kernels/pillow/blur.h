#pragma once

#include "stoker/base/image.h"

namespace stoker::kernels {

// The time grows with the radius, as Pillow's does not.
inline constexpr int kMaxBlurRadius = 16;

// One pass of Pillow's box blur along one axis. The radius's fraction weighs the two pixels beyond it, and the image's
// edge repeats. `in` is planar, not mirrored, and has the slack that base/image.h describes.
ImageView blur_across(const ImageView& in, float radius, Scratch& memory, Scratch& row_memory);
ImageView blur_down(const ImageView& in, float radius, Scratch& memory);

}  // namespace stoker::kernels
