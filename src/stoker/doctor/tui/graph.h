#pragma once

#include "stoker/doctor/tui/glyphs.h"
#include "stoker/doctor/tui/line.h"
#include "stoker/doctor/tui/trace.h"

namespace stoker::tui {

struct TimeAxis {
  std::int64_t end_slot = 0;
  int slots_per_column = 1;
  int columns = 0;

  double seconds() const { return static_cast<double>(columns) * slots_per_column / Trace::kSlotsPerSecond; }
};

// `rows` lines, top first. What is unknown is blank, and zero is a faint baseline. `trace` may be null.
Lines draw_graph(const Trace* trace, const TimeAxis& axis, int rows, Style style, const Glyphs& glyphs);

}  // namespace stoker::tui
