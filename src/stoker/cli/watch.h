#pragma once

#include "stoker/cli/reports.h"

namespace stoker::cli {

// The other half of Python's stoker.watch(), for a process that has the probe already. Prints the address for its
// events, watches until standard input says "ok" or "failed" or ends, then prints the report.
int watch(int pid, const ReportOptions& options);

}  // namespace stoker::cli
