#pragma once

#include <string>
#include <vector>

#include "stoker/doctor/telemetry/window.h"

namespace stoker::report {

// Why the driver as a whole says nothing: "no NVIDIA driver was found".
std::string explain_driver(gpu::Obstacle obstacle);

// Why memory has no visible holder: "held from outside this container".
std::string explain_unattributed(const telemetry::UnattributedMemory& memory);

// A line for each reason that a reading is unknown, with the cards that share it named together.
std::vector<std::string> explain_gaps(const telemetry::Window& window);

}  // namespace stoker::report
