#pragma once

#include <algorithm>
#include <vector>

#include "stoker/loader/plan/op.h"
#include "stoker/loader/plan/ops/index_maps.h"

namespace stoker::plan {

enum class PadMode { kConstant, kEdge, kReflect, kSymmetric };

struct Margins {
  int left = 0;
  int top = 0;
  int right = 0;
  int bottom = 0;
};

}  // namespace stoker::plan

namespace stoker::plan::op {

struct Pad {
  Margins margins;  // A negative one crops, and needs the constant mode.
  PadMode mode;
  Colour fill;

  Shape output_shape(Shape input) const {
    return {{input.size.width + margins.left + margins.right, input.size.height + margins.top + margins.bottom},
            input.channels};
  }

  Rect input_needed(Region& region) const {
    const Rect& wanted = region.output;
    return spanning(plan_axis(wanted.left - margins.left, wanted.width, region.whole_input.width, region.columns),
                    plan_axis(wanted.top - margins.top, wanted.height, region.whole_input.height, region.rows));
  }

  ImageView apply(const ImageView& image, const Region& region, Workspace& work) const {
    return kernels::remap(image, region.columns, region.rows, fill, work.next());
  }

  Span plan_axis(int first, int count, int length, std::vector<int>& map) const {
    map.clear();
    for (int position = first; position < first + count; ++position) map.push_back(source_of(position, length));
    return rebase(map);
  }

  int source_of(int position, int length) const {
    if (position >= 0 && position < length) return position;
    if (mode == PadMode::kConstant) return kernels::kOutside;
    if (mode == PadMode::kEdge || length == 1) return std::clamp(position, 0, length - 1);
    const int repeats_edge = mode == PadMode::kSymmetric ? 1 : 0;
    const int period = 2 * (length - 1 + repeats_edge);
    const int phase = (position % period + period) % period;
    return phase < length ? phase : period - repeats_edge - phase;
  }
};

}  // namespace stoker::plan::op
