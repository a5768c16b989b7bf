#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "stoker/doctor/launch/child.h"
#include "stoker/host/process_list.h"

namespace stoker::launch {

struct JobProcess {
  int pid = 0;
  host::ProcessStat stat;
};

// A job that is started in order to be ended. It has a session of its own, so that Ctrl-C cannot make it unwind, and
// its orphans pass to this process, so that none can get away.
class JobProcesses {
 public:
  // Throws SpawnError.
  JobProcesses(const std::vector<std::string>& command, const std::vector<std::string>& variables,
               const HeldSignals& masks);
  JobProcesses(const JobProcesses&) = delete;
  JobProcesses& operator=(const JobProcesses&) = delete;
  ~JobProcesses() { end(); }

  // Those that are alive, parents before their children.
  std::vector<JobProcess> list();
  // How the command ended, once it has.
  std::optional<telemetry::Exit> exit();

  // Suspends the launchers and wrappers above these processes, which then cannot act on the death of one.
  void suspend_ancestors(const std::set<int>& pids);
  // Ends every process with no chance to run any code. Returns those that would not end.
  std::vector<int> end();

 private:
  bool belongs(int pid, const host::ProcessStat& stat, const std::set<int>& found) const;
  void suspend_all();

  host::ProcFs proc_;
  host::ProcessList machine_;
  std::map<int, std::uint64_t> strangers_;  // By pid, with the inode that changes when it is reused.
  std::set<int> earlier_children_;
  int pid_ = 0;
  std::optional<telemetry::Exit> exit_;
  bool has_ended_ = false;
};

// Python's and torch's helpers that remove a job's shared memory once its processes are gone, and then end.
bool cleans_up_after_job(const host::ProcFs& proc, int pid);

}  // namespace stoker::launch
