#pragma once

#include <vector>

#include "stoker/loader/kernels/aten/convolve.h"
#include "stoker/loader/plan/op.h"

namespace stoker::plan::op {

// torchvision's blur, of an image that has been padded for it.
struct Convolve {
  std::vector<float> across;
  std::vector<float> down;

  Size margin() const { return {static_cast<int>(across.size()) - 1, static_cast<int>(down.size()) - 1}; }

  Shape output_shape(Shape input) const {
    return {{input.size.width - margin().width, input.size.height - margin().height}, input.channels};
  }

  Rect input_needed(const Region& region) const {
    const Rect& wanted = region.output;
    return {wanted.left, wanted.top, wanted.width + margin().width, wanted.height + margin().height};
  }

  ImageView apply(const ImageView& image, const Region& /*region*/, Workspace& work) const {
    const ImageView planes = work.planar(image);
    return kernels::convolve(planes, across, down, work.next(), work.temporary());
  }
};

}  // namespace stoker::plan::op
