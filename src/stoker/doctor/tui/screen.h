#pragma once

#include <string>

#include "stoker/doctor/tui/line.h"
#include "stoker/doctor/tui/view.h"

namespace stoker::tui {

// Lays out the whole screen: exactly `rows` lines, none wider than `columns`. Keeps view.scroll within its page.
Lines compose_screen(const Model& model, View& view, int columns, int rows);

// The overview in full detail, as plain text for a pipe or a log.
std::string compose_table(const Model& model, const View& view, int columns);

}  // namespace stoker::tui
