#pragma once

#include "stoker/loader/kernels/aten/photometric.h"
#include "stoker/loader/plan/op.h"

namespace stoker::plan::op {

// torchvision's luma of a uint8 tensor with three channels.
struct TensorGrey {
  kernels::TensorApi api;

  static bool is_per_pixel() { return true; }
  static Shape output_shape(Shape input) { return {input.size, 1}; }
  static Rect input_needed(const Region& region) { return region.output; }

  ImageView apply(const ImageView& image, const Region& /*region*/, Workspace& work) const {
    const ImageView planes = work.planar(image);
    return kernels::tensor_luma(planes, api, work.next());
  }
};

}  // namespace stoker::plan::op
