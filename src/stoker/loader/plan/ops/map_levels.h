#pragma once

#include <array>

#include "stoker/loader/kernels/pillow/levels.h"
#include "stoker/loader/plan/op.h"

namespace stoker::plan::op {

struct MapLevels {
  std::array<kernels::Levels, 3> levels;  // For each channel.

  static bool is_per_pixel() { return true; }
  static Shape output_shape(Shape input) { return input; }
  static Rect input_needed(const Region& region) { return region.output; }

  ImageView apply(const ImageView& image, const Region& /*region*/, Workspace& work) const {
    const ImageView out = planar_image(work.next(), image.size(), image.channels);
    for (int c = 0; c < out.channels; ++c) kernels::map_levels(image.channel(c), levels.at(c), out.channel(c));
    return out;
  }
};

}  // namespace stoker::plan::op
