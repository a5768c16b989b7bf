#pragma once

#include <string>
#include <vector>

#include "stoker/doctor/diagnose/diagnose.h"
#include "stoker/doctor/telemetry/window.h"

namespace stoker::report {

// Prometheus's text format. A reading that is unknown has no series, and no label holds a command line.
std::string prometheus_metrics(const telemetry::Window& window, const std::vector<diagnose::Diagnosis>& diagnoses);

}  // namespace stoker::report
