#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "stoker/loader/kernels/pillow/warp.h"
#include "stoker/loader/plan/op.h"

namespace stoker::plan::op {

struct Warp {
  kernels::Matrix matrix;
  Filter filter;
  Colour fill;
  Size size;
  std::optional<kernels::Tilt> tilt;

  Shape output_shape(Shape input) const { return {size, input.channels}; }

  // The box round the corners' sources, with room for the filter and for the drift of fixed-point steps.
  Rect input_needed(const Region& region) const {
    const Rect& wanted = region.output;
    const double margin = 3 + (static_cast<double>(size.width) + size.height) / 65536;
    const auto reach = [&](const double* row, int length) {
      const auto source = [&](int x, int y) {
        return (row[0] * x + row[1] * y + row[2]) / (tilt ? (*tilt)[0] * x + (*tilt)[1] * y + 1 : 1);
      };
      const auto [least, most] =
          std::minmax({source(wanted.left, wanted.top), source(wanted.right(), wanted.top),
                       source(wanted.left, wanted.bottom()), source(wanted.right(), wanted.bottom())});
      const double low = least - margin;
      const double high = most + margin;
      if (!std::isfinite(high - low)) return std::pair(0, length);
      const int first = static_cast<int>(std::clamp(low, 0.0, length - 1.0));
      return std::pair(first, static_cast<int>(std::clamp(high, 0.0, length - 1.0)) + 1 - first);
    };
    const auto [left, width] = reach(matrix.data(), region.whole_input.width);
    const auto [top, height] = reach(matrix.data() + 3, region.whole_input.height);
    return {left, top, width, height};
  }

  ImageView apply(const ImageView& image, const Region& region, Workspace& work) const {
    return kernels::warp({image, region.input, region.whole_input}, matrix, tilt, filter, fill, size, region.output,
                         work.next());
  }
};

}  // namespace stoker::plan::op
