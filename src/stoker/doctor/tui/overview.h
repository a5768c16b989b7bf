#pragma once

#include "stoker/doctor/tui/line.h"
#include "stoker/doctor/tui/view.h"

namespace stoker::tui {

// The cards with their jobs, under a line of headings, in as much detail as fits in `rows`. Where even a line a card
// is too much, it is the part around the selection.
Lines overview(const Model& model, const View& view, int columns, int rows);

}  // namespace stoker::tui
