#pragma once

#include <functional>
#include <optional>

#include "stoker/doctor/telemetry/sample.h"
#include "stoker/doctor/tui/view.h"

namespace stoker::tui {

// Gives nothing at the end of a recording.
using SampleFeed = std::function<std::optional<telemetry::Sample>()>;

// Takes the terminal and shows a sample every `interval_seconds`, until the user quits.
void show_live(const SampleFeed& next_sample, View view, double interval_seconds);

}  // namespace stoker::tui
