#pragma once

#include "stoker/loader/kernels/aten/photometric.h"
#include "stoker/loader/plan/op.h"

namespace stoker::plan::op {

// torchvision's change of hue in a uint8 tensor with three channels.
struct TensorHue {
  float turns;
  kernels::TensorApi api;

  static bool is_per_pixel() { return true; }
  static Shape output_shape(Shape input) { return input; }
  static Rect input_needed(const Region& region) { return region.output; }

  ImageView apply(const ImageView& image, const Region& /*region*/, Workspace& work) const {
    const ImageView planes = work.planar(image);
    return kernels::tensor_shift_hue(planes, turns, api, work.next());
  }
};

}  // namespace stoker::plan::op
