#pragma once

#include <string>
#include <vector>

#include "stoker/cli/reports.h"
#include "stoker/doctor/launch/probe_folder.h"

namespace stoker::cli {

struct RunOptions {
  std::vector<std::string> command;
  launch::ProbeSettings probe;
  ReportOptions reports;
};

// Ends the process as the command ended. Returns a status only if the command was never started.
int run(const RunOptions& options);

}  // namespace stoker::cli
