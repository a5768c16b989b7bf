#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/host/proc_text.h"

namespace stoker::host {

struct ProcessEntry {
  int pid = 0;
  std::uint64_t inode = 0;  // Changes when the pid is reused, and now and then for no reason.
};

// Reads /proc. A reading is empty where the process has ended or this user may not see it.
class ProcFs {
 public:
  // `root` is put before every path, so that tests can supply a tree of their own.
  explicit ProcFs(std::string root = "") : root_(std::move(root)) {}

  const std::string& root() const { return root_; }
  std::string path(int pid, std::string_view file) const;
  std::optional<std::string> read(int pid, std::string_view file) const;

  // By pid.
  std::vector<ProcessEntry> processes() const;
  std::optional<ProcessStat> stat(int pid) const;
  std::optional<ProcessStatus> status(int pid) const;
  std::vector<std::string> command(int pid) const;
  // Walks the page tables under the process's lock, at about 10 ms a GiB: call it rarely.
  std::optional<ProcessMemory> memory(int pid) const;
  std::optional<std::vector<std::string>> mapped_libraries(int pid) const;
  std::optional<int> open_file_count(int pid) const;
  std::optional<std::int64_t> open_file_limit(int pid) const;
  // Unknown too on a machine with no NVIDIA device files, such as WSL.
  std::optional<bool> has_gpu_open(int pid) const;
  // The /dev/shm that the process sees.
  std::optional<Capacity> shared_memory(int pid) const;

  std::vector<int> threads(int pid) const;
  std::string thread_name(int pid, int thread) const;
  std::optional<SchedulerStat> scheduler(int pid, int thread) const;

  std::vector<CpuTime> cpu_times() const;
  std::optional<Capacity> machine_memory() const;
  std::optional<double> uptime_seconds() const;
  // Whether /proc is mounted with hidepid, and that applies to this user.
  bool hides_processes() const;
  // Whether this is a container with pids of its own, which a driver's pids need not match.
  bool in_pid_namespace() const;

 private:
  std::string root_;
};

}  // namespace stoker::host
