#pragma once

#include <cstdint>
#include <cstring>

#include "stoker/loader/kernels/pillow/colour.h"
#include "stoker/loader/plan/op.h"

namespace stoker::plan::op {

// Blends the image with one that lacks a quality.
struct Enhance {
  enum Quality { kBrightness, kContrast, kSaturation, kSharpness } quality;
  float factor;
  std::uint8_t level = 0;  // What brightness blends with. Contrast is that too, once its mean is known.

  bool is_per_pixel() const { return quality == kBrightness || quality == kSaturation; }
  static Shape output_shape(Shape input) { return input; }

  Rect input_needed(const Region& region) const {
    if (quality == kContrast) return Rect::covering(region.whole_input);
    return quality == kSharpness ? region.output.grown(1, region.whole_input) : region.output;
  }

  ImageView apply(const ImageView& image, const Region& region, Workspace& work) const {
    const ImageView planes = work.planar(image);
    const ImageView base = without_quality(planes, work.temporary());
    return kernels::blend(region.output_part(base), region.output_part(planes), factor, work.next());
  }

  ImageView without_quality(const ImageView& image, Scratch& memory) const {
    if (quality == kSharpness) return kernels::smooth(image, memory);
    const auto luma = [&] { return image.channels == 1 ? image : kernels::luma(image, memory); };
    if (quality == kSaturation) return luma().repeated(image.channels);
    const std::uint64_t pixels = image.size().pixels();
    const std::uint64_t flat =
        quality == kContrast ? (2 * kernels::sum_of_pixels(luma()) + pixels) / (2 * pixels) : level;
    std::uint8_t* row = memory.reserve(image.width + kRowSlack);
    std::memset(row, static_cast<int>(flat), image.width + kRowSlack);
    return {row, image.width, image.height, image.channels, 1, 0, 0};
  }
};

}  // namespace stoker::plan::op
