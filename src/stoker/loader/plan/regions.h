#pragma once

#include <vector>

#include "stoker/loader/plan/pipeline.h"

namespace stoker::plan {

// The part of one stage's work that shows in the finished image.
struct Region {
  Rect input;
  Rect output;

  // For a filtered resize. An axis that keeps its size has no windows.
  kernels::Taps across;
  kernels::Taps down;
  bool height_first = false;

  // For padding and nearest-neighbour resizes: index maps into `input`.
  std::vector<int> columns;
  std::vector<int> rows;
};

// Works back from the output, filling one Region for each stage, and returns the part of the source that is needed.
// `regions` only grows, so that its memory serves the next image.
Rect plan_regions(const Draft& draft, PassOrder pass_order, std::vector<Region>& regions);

}  // namespace stoker::plan
