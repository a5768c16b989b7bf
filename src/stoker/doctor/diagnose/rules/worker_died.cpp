#include <algorithm>
#include <csignal>

#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

std::optional<Finding> worker_died(const Signs& signs) {
  const telemetry::Crash* crash =
      crash_mentioning(signs, {"is killed by signal", "exited unexpectedly", "exit unexpectedly"});
  const auto& processes = signs.job.processes;
  // PyTorch itself ends workers that are slow to stop, with SIGTERM.
  const auto zombie = std::ranges::find_if(processes, [&](const telemetry::ProcessView& process) {
    return process.exit_signal != 0 && process.exit_signal != SIGTERM && process.exit_signal != SIGINT &&
           std::ranges::count(signs.job.job.workers, process.pid) > 0;
  });
  const bool lingers = zombie != processes.end() && !signs.job.exit;
  // Running out of shared memory or descriptors kills workers too, and says more.
  const auto explains = [](const std::optional<Finding>& other) {
    return other && other->urgency == Urgency::kStopped;
  };
  if ((crash == nullptr && !lingers) || explains(shm_exhausted(signs)) || explains(fd_exhausted(signs)))
    return std::nullopt;

  Finding finding{.cause = Cause::kWorkerDied, .urgency = Urgency::kStopped, .lost_share = 1};
  if (lingers) finding.note("pids", std::to_string(zombie->pid)).note("signal", zombie->exit_signal);
  if (crash != nullptr) finding.note("error", crash->message.substr(0, crash->message.find('\n')));
  const bool killed = lingers ? zombie->exit_signal == SIGKILL : crash_mentioning(signs, {"signal: Killed"}) != nullptr;
  if (signs.job.oom_kills > 0) {
    finding.form = "out_of_memory";
  } else if (killed) {
    finding.form = "killed";
  }
  if (!finding.form.empty()) finding.note("host_memory_bytes", signs.job.host_memory_bytes);
  finding.remedies = {finding.form.empty() ? "debug_worker" : "less_host_memory"};
  return finding;
}

}  // namespace stoker::diagnose::rules
