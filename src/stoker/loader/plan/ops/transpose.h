#pragma once

#include "stoker/loader/plan/op.h"

namespace stoker::plan::op {

// Rows become columns. With flips, it gives every quarter turn.
struct Transpose {
  static Shape output_shape(Shape input) { return {{input.size.height, input.size.width}, input.channels}; }

  static Rect input_needed(const Region& region) {
    const Rect& wanted = region.output;
    return {wanted.top, wanted.left, wanted.height, wanted.width};
  }

  static ImageView apply(const ImageView& image, const Region& /*region*/, Workspace& work) {
    ImageView turned = image;
    std::swap(turned.width, turned.height);
    std::swap(turned.pixel_stride, turned.row_stride);
    return kernels::copy_planar(turned, work.next());
  }
};

}  // namespace stoker::plan::op
