#pragma once

#include <array>

#include "stoker/loader/plan/op.h"

namespace stoker::plan::op {

// One channel, or three in any order.
struct PickChannels {
  int count;
  std::array<int, 3> sources;

  static bool is_per_pixel() { return true; }
  Shape output_shape(Shape input) const { return {input.size, count}; }
  static Rect input_needed(const Region& region) { return region.output; }

  ImageView apply(const ImageView& image, const Region& /*region*/, Workspace& work) const {
    const ImageView out = planar_image(work.next(), image.size(), count);
    for (int c = 0; c < count; ++c) kernels::copy_into(image.channel(sources.at(c) % image.channels), out.channel(c));
    return out;
  }
};

}  // namespace stoker::plan::op
