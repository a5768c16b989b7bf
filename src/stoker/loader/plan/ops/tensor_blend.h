#pragma once

#include <optional>

#include "stoker/loader/kernels/aten/photometric.h"
#include "stoker/loader/plan/op.h"

namespace stoker::plan::op {

// torchvision's brightness, contrast and saturation of a uint8 tensor.
struct TensorBlend {
  double factor;
  std::optional<float> level;  // What it blends with. Without one, each pixel's luma.
  kernels::TensorApi api;

  static bool is_per_pixel() { return true; }
  static Shape output_shape(Shape input) { return input; }
  static Rect input_needed(const Region& region) { return region.output; }

  ImageView apply(const ImageView& image, const Region& /*region*/, Workspace& work) const {
    const ImageView planes = work.planar(image);
    return kernels::tensor_blend(planes, factor, level, api, work.next());
  }
};

}  // namespace stoker::plan::op
