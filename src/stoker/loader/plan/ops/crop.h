#pragma once

#include "stoker/loader/plan/op.h"

namespace stoker::plan::op {

struct Crop {
  Rect rect;  // Inside the image.

  Shape output_shape(Shape input) const { return {rect.size(), input.channels}; }

  Rect input_needed(const Region& region) const {
    const Rect& wanted = region.output;
    return {rect.left + wanted.left, rect.top + wanted.top, wanted.width, wanted.height};
  }

  // Earlier operations made only the cropped part.
  static ImageView apply(const ImageView& image, const Region& /*region*/, Workspace& /*work*/) { return image; }
};

}  // namespace stoker::plan::op
