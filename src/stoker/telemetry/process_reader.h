#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

#include "stoker/host/proc_fs.h"
#include "stoker/telemetry/sample.h"

namespace stoker::telemetry {

// Keeps one process's sample current, reading again only what can have changed.
class ProcessReader {
 public:
  // Returns false if the process has ended. Without `in_depth`, reads only who it is and its CPU time.
  bool update(const host::ProcFs& proc, int pid, bool in_depth);

  ProcessSample& sample() { return sample_; }
  const ProcessSample& sample() const { return sample_; }
  const std::string& cgroup_membership() const { return cgroup_membership_; }

  // Loading a library changes the size of the address space.
  bool may_have_new_libraries() const { return updates_ > 1 && sample_.stat.virtual_bytes != checked_virtual_bytes_; }
  void note_libraries_checked() { checked_virtual_bytes_ = sample_.stat.virtual_bytes; }

 private:
  enum class ThreadKind : std::uint8_t { kOther, kLoader, kPin };
  struct Thread {
    ThreadKind kind = ThreadKind::kOther;
    host::SchedulerStat times;
    std::int64_t seen_update = 0;
    std::int64_t ran_update = 0;
  };

  void read_identity(const host::ProcFs& proc);
  void read_threads(const host::ProcFs& proc);
  void read_resources(const host::ProcFs& proc);

  ProcessSample sample_;
  std::string cgroup_membership_;
  std::unordered_map<int, Thread> threads_;
  std::int64_t updates_ = 0;
  std::int64_t checked_virtual_bytes_ = 0;
  std::int64_t next_identity_update_ = 0;
};

}  // namespace stoker::telemetry
