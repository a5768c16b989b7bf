#pragma once

#include <algorithm>
#include <cmath>

#include "stoker/loader/kernels/pillow/affine.h"
#include "stoker/loader/plan/op.h"

namespace stoker::plan::op {

struct Warp {
  kernels::Matrix matrix;
  Filter filter;
  Colour fill;
  Size size;

  Shape output_shape(Shape input) const { return {size, input.channels}; }

  // The box round the corners' sources, with room for the filter and for the drift of fixed-point steps.
  Rect input_needed(const Region& region) const {
    const Rect& wanted = region.output;
    const double margin = 3 + (static_cast<double>(size.width) + size.height) / 65536;
    const auto reach = [&](const double* row, int length) {
      const auto [left, right] = std::minmax({row[0] * wanted.left, row[0] * wanted.right()});
      const auto [top, bottom] = std::minmax({row[1] * wanted.top, row[1] * wanted.bottom()});
      const double low = left + top + row[2] - margin;
      const double high = right + bottom + row[2] + margin;
      if (!std::isfinite(high - low)) return std::pair(0, length);
      const int first = static_cast<int>(std::clamp(low, 0.0, length - 1.0));
      return std::pair(first, static_cast<int>(std::clamp(high, 0.0, length - 1.0)) + 1 - first);
    };
    const auto [left, width] = reach(matrix.data(), region.whole_input.width);
    const auto [top, height] = reach(matrix.data() + 3, region.whole_input.height);
    return {left, top, width, height};
  }

  ImageView apply(const ImageView& image, const Region& region, Workspace& work) const {
    return kernels::warp_affine({image, region.input, region.whole_input}, matrix, filter, fill, size, region.output,
                                work.next());
  }
};

}  // namespace stoker::plan::op
