#pragma once

#include <optional>

#include "stoker/base/image.h"

namespace stoker::kernels {

// torchvision's colour arithmetic on uint8 tensors. Every `in` is planar, not mirrored, and has the slack that
// base/image.h describes. Results are planar, and live in `memory`.

// The two APIs round in different places.
enum class TensorApi { kV1, kV2 };

// One channel from three.
ImageView tensor_luma(const ImageView& in, TensorApi api, Scratch& memory);

// `factor * in + (1 - factor) * base`, clamped and truncated. The base is `level`, or without one each pixel's luma.
ImageView tensor_blend(const ImageView& in, double factor, std::optional<float> level, TensorApi api, Scratch& memory);

// To HSV in floats and back, with `turns` (from -0.5 to 0.5) added to the hue. Three channels.
ImageView tensor_shift_hue(const ImageView& in, float turns, TensorApi api, Scratch& memory);

}  // namespace stoker::kernels
