#pragma once

#include <cstdint>
#include <cstring>

#include "stoker/loader/plan/op.h"

namespace stoker::plan::op {

// Pillow's BLUR filter: the mean of the 16 pixels round the edge of a 5x5 square. The image's border stays as it is.
struct RingBlur {
  static Shape output_shape(Shape input) { return input; }
  static Rect input_needed(const Region& region) { return region.output.grown(2, region.whole_input); }

  static ImageView apply(const ImageView& image, const Region& region, Workspace& work) {
    const ImageView in = work.planar(image);
    const ImageView out = planar_image(work.next(), in.size(), in.channels);
    for (int c = 0; c < in.channels; ++c) {
      for (int y = 0; y < in.height; ++y) {
        std::memcpy(out.row(y, c), in.row(y, c), in.width);
        if (y >= 2 && y < in.height - 2) blur_row(in.row(y, c), in.row_stride, in.width, out.row(y, c));
      }
    }
    return region.output_part(out);
  }

  static void blur_row(const std::uint8_t* __restrict in, std::ptrdiff_t stride, int width,
                       std::uint8_t* __restrict out) {
    for (int x = 2; x < width - 2; ++x) {
      int sum = 8;
      for (int step = -2; step <= 2; ++step) sum += in[x + step - 2 * stride] + in[x + step + 2 * stride];
      for (int step = -1; step <= 1; ++step) sum += in[x - 2 + step * stride] + in[x + 2 + step * stride];
      out[x] = static_cast<std::uint8_t>(sum / 16);
    }
  }
};

}  // namespace stoker::plan::op
