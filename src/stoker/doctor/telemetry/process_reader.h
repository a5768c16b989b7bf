#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <utility>

#include "stoker/doctor/telemetry/command_line.h"
#include "stoker/doctor/telemetry/sample.h"
#include "stoker/host/process_files.h"

namespace stoker::telemetry {

// Keeps one process's sample current, reading again only what can have changed.
class ProcessReader {
 public:
  // `proc` must outlive the reader.
  ProcessReader(const host::ProcFs& proc, int pid) : proc_(&proc), files_(proc, pid), sample_{.pid = pid} {}

  // Returns false if the process has ended. Without `in_depth`, reads only who it is and its CPU time.
  bool update(bool in_depth);

  // Shows this command from now on, whatever the process goes on to call itself.
  void keep_command(CommandText text);

  ProcessSample& sample() { return sample_; }
  const ProcessSample& sample() const { return sample_; }
  const std::string& cgroup_membership() const { return cgroup_membership_; }

  // Loading a library changes the size of the address space.
  bool may_have_new_libraries() const { return updates_ > 1 && sample_.stat.virtual_bytes != checked_virtual_bytes_; }
  void note_libraries_checked() { checked_virtual_bytes_ = sample_.stat.virtual_bytes; }

  // No page becomes a process's own without a fault, nor leaves it without changing its resident size.
  bool memory_has_changed() const { return memory_signs() != read_memory_signs_; }
  void read_memory();

 private:
  enum class ThreadKind : std::uint8_t { kOther, kLoader, kPin };
  struct Thread {
    ThreadKind kind = ThreadKind::kOther;
    host::SchedulerStat times;
    std::int64_t seen_update = 0;
    std::int64_t ran_update = 0;
  };

  using MemorySigns = std::pair<std::int64_t, std::int64_t>;

  MemorySigns memory_signs() const { return {sample_.stat.page_faults, sample_.stat.resident_bytes}; }
  void read_identity();
  void read_command();
  void set_command(CommandText text);
  void read_threads();
  void read_status();

  const host::ProcFs* proc_;
  host::ProcessFiles files_;
  ProcessSample sample_;
  bool keeps_command_ = false;
  std::string cgroup_membership_;
  std::unordered_map<int, Thread> threads_;
  std::int64_t updates_ = 0;
  std::int64_t checked_virtual_bytes_ = 0;
  std::int64_t next_identity_update_ = 0;
  std::int64_t next_status_update_ = 0;
  std::optional<MemorySigns> read_memory_signs_;
};

}  // namespace stoker::telemetry
