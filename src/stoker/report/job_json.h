#pragma once

#include <string>
#include <vector>

#include "stoker/diagnose/diagnose.h"
#include "stoker/report/language.h"
#include "stoker/telemetry/window.h"

namespace stoker::report {

// The shape that `run`, `doctor` and `top` share, ending in a newline. `diagnoses` has one entry for each job.
std::string jobs_json(const telemetry::Window& window, const std::vector<diagnose::Diagnosis>& diagnoses,
                      Language language);

}  // namespace stoker::report
