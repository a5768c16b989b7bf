#pragma once

#include "stoker/base/image.h"
#include "stoker/loader/kernels/pillow/taps.h"

namespace stoker::kernels {

// The two passes of a resize. `in` starts at `taps.input_begin` on that axis, is not mirrored, and has the slack that
// base/image.h describes. The result lives in `memory`.

// Keeps the layout of `in`.
ImageView resample_vertically(const ImageView& in, const Taps& taps, Scratch& memory);

// The result is planar.
ImageView resample_horizontally(const ImageView& in, const Taps& taps, Scratch& memory, Scratch& strips);

}  // namespace stoker::kernels
