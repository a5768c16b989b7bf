#pragma once

#include "stoker/loader/kernels/pillow/levels.h"
#include "stoker/loader/plan/op.h"

namespace stoker::plan::op {

// Spreads each channel's levels out, by the histogram of the whole image.
struct Stretch {
  bool equalize;  // Otherwise, auto-contrast.

  static Shape output_shape(Shape input) { return input; }
  static Rect input_needed(const Region& region) { return Rect::covering(region.whole_input); }

  ImageView apply(const ImageView& image, const Region& region, Workspace& work) const {
    const ImageView out = planar_image(work.next(), region.output.size(), image.channels);
    for (int c = 0; c < out.channels; ++c) {
      const ImageView plane = image.channel(c);
      const auto levels = equalize ? kernels::equalize_levels(plane) : kernels::auto_contrast_levels(plane);
      kernels::map_levels(region.output_part(plane), levels, out.channel(c));
    }
    return out;
  }
};

}  // namespace stoker::plan::op
