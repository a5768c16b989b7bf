#include "stoker/cli/watch.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <iostream>

#include "stoker/cli/job_watcher.h"
#include "stoker/cli/output.h"

namespace stoker::cli {

int watch(int pid, const ReportOptions& options) {
  // The caller reads standard error only at the end, and a full pipe must not stop the watch.
  ::fcntl(STDERR_FILENO, F_SETFL, ::fcntl(STDERR_FILENO, F_GETFL) | O_NONBLOCK);
  std::signal(SIGPIPE, SIG_IGN);  // The probe's folder is to be removed even if the caller has died.
  launch::ProbeFolder probe;
  auto recorder = options.record_path.empty() ? nullptr : std::make_unique<telemetry::Recorder>(options.record_path);
  JobWatcher watcher(pid, &probe, std::move(recorder), options, false);
  print_result(probe.address() + '\n');
  watcher.watch_until_readable(STDIN_FILENO);
  std::string outcome;
  std::getline(std::cin, outcome);
  print_result(watcher.finish({.code = outcome == "ok" ? 0 : 1}, stdout));
  return 0;
}

}  // namespace stoker::cli
