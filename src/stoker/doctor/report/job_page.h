#pragma once

#include <string>
#include <vector>

#include "stoker/doctor/diagnose/diagnose.h"
#include "stoker/doctor/report/language.h"
#include "stoker/doctor/telemetry/window.h"

namespace stoker::report {

// One self-contained HTML page, with no script: each job's verdict, then its GPU, CPU and waits on one time axis.
std::string jobs_page(const telemetry::Window& window, const std::vector<diagnose::Diagnosis>& diagnoses,
                      Language language);

}  // namespace stoker::report
