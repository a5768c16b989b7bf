#include "stoker/doctor/tui/graph.h"

#include <algorithm>
#include <cmath>

namespace stoker::tui {

Lines draw_graph(const Trace* trace, const TimeAxis& axis, int rows, Style style, const Glyphs& glyphs) {
  const int levels = std::ssize(glyphs.levels);
  // Columns begin at fixed times, or their shapes would change as they scroll.
  const std::int64_t last_column = (axis.end_slot - 1) / axis.slots_per_column;
  Lines lines(rows);
  for (std::int64_t column = last_column - axis.columns + 1; column <= last_column; ++column) {
    const std::int64_t first = column * axis.slots_per_column;
    const auto share = trace != nullptr ? trace->mean(first, first + axis.slots_per_column) : std::nullopt;
    int height = 0;
    if (share) height = *share > 0 ? std::max<int>(2, std::lround(*share * levels * rows)) : 1;
    for (int row = 0; row < rows; ++row) {
      const int filled = std::min(height - (rows - 1 - row) * levels, levels);
      lines[row].add_glyph(filled > 0 ? glyphs.levels[filled - 1] : " ", height == 1 ? Style::kFaint : style);
    }
  }
  return lines;
}

}  // namespace stoker::tui
