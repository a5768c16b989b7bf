#include "stoker/loader/plan/ops/index_maps.h"

#include <algorithm>
#include <climits>

namespace stoker::plan::op {

Span rebase(std::vector<int>& map) {
  int lowest = INT_MAX;
  int highest = kernels::kOutside;
  for (const int index : map) {
    if (index != kernels::kOutside) lowest = std::min(lowest, index);
    highest = std::max(highest, index);
  }
  if (highest == kernels::kOutside) return {0, 1};
  for (int& index : map) {
    if (index != kernels::kOutside) index -= lowest;
  }
  return {lowest, highest - lowest + 1};
}

}  // namespace stoker::plan::op
