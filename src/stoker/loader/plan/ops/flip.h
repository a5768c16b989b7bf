#pragma once

#include "stoker/loader/plan/op.h"

namespace stoker::plan::op {

struct Flip {
  bool horizontal;

  static Shape output_shape(Shape input) { return input; }

  Rect input_needed(const Region& region) const {
    const Rect& wanted = region.output;
    if (horizontal) return {region.whole_input.width - wanted.right(), wanted.top, wanted.width, wanted.height};
    return {wanted.left, region.whole_input.height - wanted.bottom(), wanted.width, wanted.height};
  }

  ImageView apply(const ImageView& image, const Region& /*region*/, Workspace& /*work*/) const {
    return horizontal ? image.mirrored() : image.upside_down();
  }
};

}  // namespace stoker::plan::op
