#pragma once

#include <vector>

#include "stoker/loader/plan/op.h"

namespace stoker::plan::op {

// A run of pixels along one axis.
struct Span {
  int begin;
  int length;
};

inline Rect spanning(Span x, Span y) { return {x.begin, y.begin, x.length, y.length}; }

// The inputs that an index map uses, from which it then counts. A map of nothing but fill is given one pixel.
Span rebase(std::vector<int>& map);

}  // namespace stoker::plan::op
