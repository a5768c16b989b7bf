#pragma once

#include "stoker/loader/kernels/pillow/colour.h"
#include "stoker/loader/plan/op.h"

namespace stoker::plan::op {

// Pillow's 3x3 SMOOTH filter.
struct Smooth {
  static Shape output_shape(Shape input) { return input; }
  static Rect input_needed(const Region& region) { return region.output.grown(1, region.whole_input); }

  static ImageView apply(const ImageView& image, const Region& region, Workspace& work) {
    const ImageView planes = work.planar(image);
    return region.output_part(kernels::smooth(planes, work.next()));
  }
};

}  // namespace stoker::plan::op
