#pragma once

#include <algorithm>
#include <cmath>

#include "stoker/base/error.h"
#include "stoker/loader/kernels/pillow/blur.h"
#include "stoker/loader/plan/op.h"

namespace stoker::plan::op {

// Pillow's box blur, and its Gaussian one, which is three of those.
struct Blur {
  float across;
  float down;
  bool gaussian;  // Then the two above are standard deviations, and otherwise radii.

  static Shape output_shape(Shape input) { return input; }

  Rect input_needed(const Region& region) const {
    return region.output.grown(passes() * (static_cast<int>(radius(std::max(across, down))) + 1), region.whole_input);
  }

  ImageView apply(ImageView image, const Region& region, Workspace& work) const {
    const int channels = image.channels;
    image = work.planar(image.channel_stride == 0 ? image.channel(0) : image);
    for (int pass = 0; pass < passes() && radius(across) != 0; ++pass) {
      image = kernels::blur_across(image, radius(across), work.next(), work.temporary());
    }
    for (int pass = 0; pass < passes() && radius(down) != 0; ++pass)
      image = kernels::blur_down(image, radius(down), work.next());
    return region.output_part(image.channels == channels ? image : image.repeated(channels));
  }

  int passes() const { return gaussian ? 3 : 1; }

  // Of the box that has a third of the variance. Each rounding to float shows in some pixel.
  float radius(float given) const {
    if (std::isnan(given) || given < 0 || given > kernels::kMaxBlurRadius) throw Error("cannot blur by {}", given);
    if (!gaussian) return given;
    const float variance = given * given / 3;
    const auto length = static_cast<float>(std::sqrt(12.0 * variance + 1.0));
    const auto whole = static_cast<float>(std::floor((length - 1.0) / 2.0));
    return whole +
           (2 * whole + 1) * (whole * (whole + 1) - 3 * variance) / (6 * (variance - (whole + 1) * (whole + 1)));
  }
};

}  // namespace stoker::plan::op
