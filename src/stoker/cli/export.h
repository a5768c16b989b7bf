#pragma once

#include <string>

namespace stoker::cli {

struct ExportOptions {
  std::string address = "127.0.0.1:9477";
  double interval_seconds = 2;
  bool print_alerts = false;
  bool print_dashboard = false;
};

// Serves until a signal ends the process. Throws Error.
int export_metrics(const ExportOptions& options);

}  // namespace stoker::cli
