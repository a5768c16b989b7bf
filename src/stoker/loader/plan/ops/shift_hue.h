#pragma once

#include <cstdint>

#include "stoker/loader/kernels/pillow/colour.h"
#include "stoker/loader/plan/op.h"

namespace stoker::plan::op {

struct ShiftHue {
  std::uint8_t shift;

  static bool is_per_pixel() { return true; }
  static Shape output_shape(Shape input) { return input; }
  static Rect input_needed(const Region& region) { return region.output; }

  ImageView apply(const ImageView& image, const Region& /*region*/, Workspace& work) const {
    if (image.channels == 1) return image;
    const ImageView planes = work.planar(image);
    return kernels::shift_hue(planes, shift, work.next());
  }
};

}  // namespace stoker::plan::op
