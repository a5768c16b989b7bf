#pragma once

#include <string>
#include <vector>

#include "stoker/cli/reports.h"

namespace stoker::cli {

struct TryOptions {
  std::vector<std::string> command;
  double seconds = 30;
  ReportOptions reports;
};

// Starts the command, has its training loader measured under each setting, and ends it there.
int try_settings(const TryOptions& options);

}  // namespace stoker::cli
