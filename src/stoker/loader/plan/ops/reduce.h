#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>

#include "stoker/loader/plan/op.h"

namespace stoker::plan::op {

// The mean of each box of pixels. Those at the right and the bottom may be smaller.
struct Reduce {
  Size box;

  Shape output_shape(Shape input) const {
    return {{(input.size.width + box.width - 1) / box.width, (input.size.height + box.height - 1) / box.height},
            input.channels};
  }

  Rect input_needed(const Region& region) const {
    const Rect& wanted = region.output;
    const int left = wanted.left * box.width;
    const int top = wanted.top * box.height;
    return {left, top, std::min(wanted.right() * box.width, region.whole_input.width) - left,
            std::min(wanted.bottom() * box.height, region.whole_input.height) - top};
  }

  ImageView apply(const ImageView& image, const Region& region, Workspace& work) const {
    const ImageView in = work.planar(image);
    const ImageView out = planar_image(work.next(), region.output.size(), in.channels);
    auto* sums = reinterpret_cast<std::uint32_t*>(work.temporary().reserve(in.width * sizeof(std::uint32_t)));
    for (int c = 0; c < in.channels; ++c) {
      for (int y = 0; y < out.height; ++y) {
        const int rows = std::min(box.height, in.height - y * box.height);
        std::fill_n(sums, in.width, 0);
        for (int row = 0; row < rows; ++row)
          std::transform(sums, sums + in.width, in.row(y * box.height + row, c), sums, std::plus());
        const int last = out.width - 1;
        write_means(sums, last, {box.width, rows}, out.row(y, c));
        write_means(sums + last * box.width, 1, {in.width - last * box.width, rows}, out.row(y, c) + last);
      }
    }
    return out;
  }

  // Pillow multiplies by a reciprocal that it has rounded in float, and then down.
  static void write_means(const std::uint32_t* sums, int count, Size each, std::uint8_t* out) {
    const auto pixels = static_cast<std::uint32_t>(each.pixels());
    const auto reciprocal = static_cast<std::uint32_t>(4294967296.0F / static_cast<float>(256 * pixels));
    for (int x = 0; x < count; ++x, sums += each.width) {
      out[x] = static_cast<std::uint8_t>(std::accumulate(sums, sums + each.width, pixels / 2) * reciprocal >> 24);
    }
  }
};

}  // namespace stoker::plan::op
