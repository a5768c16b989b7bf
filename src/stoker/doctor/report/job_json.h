#pragma once

#include <string>
#include <vector>

#include "stoker/doctor/diagnose/diagnose.h"
#include "stoker/doctor/report/language.h"
#include "stoker/doctor/telemetry/window.h"

namespace stoker::report {

// The shape that `run`, `doctor` and `top` share, ending in a newline. `diagnoses` has one entry for each job.
std::string jobs_json(const telemetry::Window& window, const std::vector<diagnose::Diagnosis>& diagnoses,
                      Language language);

}  // namespace stoker::report
