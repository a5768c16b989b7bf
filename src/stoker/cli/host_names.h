#pragma once

#include <string>
#include <vector>

#include "stoker/cli/reports.h"

namespace stoker::cli {

// Where the job spans several nodes, puts this host's name in each file's: "run.json" becomes "run.node7.json".
// A name may also ask for it with "{host}".
ReportOptions with_host_names(ReportOptions options, const std::vector<std::string>& command);

}  // namespace stoker::cli
