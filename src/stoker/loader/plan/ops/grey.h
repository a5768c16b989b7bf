#pragma once

#include "stoker/loader/kernels/pillow/colour.h"
#include "stoker/loader/plan/op.h"

namespace stoker::plan::op {

// The luma, in each of `channels`.
struct Grey {
  int channels;

  static bool is_per_pixel() { return true; }
  Shape output_shape(Shape input) const { return {input.size, channels}; }
  static Rect input_needed(const Region& region) { return region.output; }

  ImageView apply(const ImageView& image, const Region& /*region*/, Workspace& work) const {
    if (image.channels == 1) return image.repeated(channels);
    const ImageView planes = work.planar(image);
    return kernels::luma(planes, work.next()).repeated(channels);
  }
};

}  // namespace stoker::plan::op
