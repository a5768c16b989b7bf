#pragma once

#include <span>

#include "stoker/base/image.h"

namespace stoker::kernels {

// torch's depthwise `conv2d` with the outer product of two kernels, rounded to bytes. Each kernel's weights are not
// negative, and sum to one. The result is planar, and smaller than `in` by each kernel's length less one.
// `in` is planar, not mirrored, and has the slack that base/image.h describes.
ImageView convolve(const ImageView& in, std::span<const float> across, std::span<const float> down, Scratch& memory,
                   Scratch& row_memory);

}  // namespace stoker::kernels
