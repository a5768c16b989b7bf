#pragma once

#include "stoker/doctor/tui/line.h"
#include "stoker/doctor/tui/view.h"

namespace stoker::tui {

// All that is known of one job: its findings, its cards and CPU on one time axis, and its processes.
Lines job_page(const Model& model, const View& view, std::size_t job, int columns);

}  // namespace stoker::tui
