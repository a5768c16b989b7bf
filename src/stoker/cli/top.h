#pragma once

#include <string>

#include "stoker/cli/reports.h"

namespace stoker::cli {

struct TopOptions {
  bool once = false;
  bool json = false;
  bool only_mine = false;
  bool ascii = false;
  double interval_seconds = 1;
  std::string replay_path;
  ReportOptions reports;
};

// Throws Error.
int top(const TopOptions& options);

}  // namespace stoker::cli
