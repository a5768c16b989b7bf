#pragma once

#include <cstdint>

#include "stoker/doctor/telemetry/window.h"

namespace stoker::telemetry {

// Who may read a report. A Window is fit for anyone until reveal() is called.
enum class Audience : std::uint8_t {
  kAnyone,    // JSON, pages and metrics.
  kLog,       // Text that goes to a file or a pipe.
  kTerminal,  // The user's own.
};

// Puts in as much of the user's own commands as the audience may see.
void reveal(Window& window, Audience audience);

}  // namespace stoker::telemetry
