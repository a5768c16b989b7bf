#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "stoker/doctor/launch/job_processes.h"
#include "stoker/doctor/telemetry/try_event.h"

// Only the probe can stop a script before it trains. These find where it is missing, and say why.
namespace stoker::launch {

// For a command that is known to be out of the probe's reach before it starts.
std::optional<telemetry::TryNote> escapes_probe(const std::vector<std::string>& command);

class UnprobedSearch {
 public:
  // `address` is the value of STOKER_PROBE.
  explicit UnprobedSearch(const std::string& address);

  void probe_started(int pid) { probed_.insert(pid); }
  // Call it often, with the job's processes, parents first.
  std::optional<telemetry::TryNote> look(const std::vector<JobProcess>& processes);

 private:
  std::optional<telemetry::TryNote> suspicion(const JobProcess& process, bool is_under_probe);

  host::ProcFs proc_;
  std::string variable_;
  double start_seconds_;
  std::set<int> probed_;
  std::set<int> suspects_;
  std::map<int, std::pair<double, double>> pythons_;  // When each was first seen, and its CPU time then.
};

}  // namespace stoker::launch
