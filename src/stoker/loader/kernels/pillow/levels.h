#pragma once

#include <array>
#include <cstdint>

#include "stoker/base/image.h"

namespace stoker::kernels {

// What each of the 256 levels of a channel becomes.
using Levels = std::array<std::uint8_t, 256>;

using Counts = std::array<std::int64_t, 256>;
Counts count_levels(const ImageView& plane);

// Pillow's ImageOps, for one plane.
Levels auto_contrast_levels(const ImageView& plane);
Levels equalize_levels(const ImageView& plane);

// Both are single planes of the same size.
void map_levels(const ImageView& in, const Levels& levels, const ImageView& out);

}  // namespace stoker::kernels
