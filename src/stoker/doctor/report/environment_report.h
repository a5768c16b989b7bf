#pragma once

#include <string>

#include "stoker/doctor/environment/assessment.h"

namespace stoker::report {

// The verdict first. Native libraries are only counted, unless `list_all`.
std::string environment_text(const environment::Assessment& assessment, int columns, bool list_all);

std::string environment_json(const environment::Assessment& assessment);

}  // namespace stoker::report
