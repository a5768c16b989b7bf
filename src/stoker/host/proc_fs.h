#pragma once

#include <cstdint>
#include <functional>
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

  // A copy that throws Shortage when descriptors or memory run out, where this one gives an empty reading.
  ProcFs strict() const;
  // Call it with the reason why something could not be read.
  void note_failure(int error_number) const;

  const std::string& root() const { return root_; }
  std::string path(int pid, std::string_view file) const;
  std::optional<std::string> read(int pid, std::string_view file) const;
  // A path that starts with root().
  std::optional<std::string> read_file(const std::string& path, std::size_t max_bytes = std::size_t{16} << 20) const;

  // By pid.
  std::vector<ProcessEntry> processes() const;
  std::optional<ProcessStat> stat(int pid) const;
  std::optional<ProcessStatus> status(int pid) const;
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
  // Calls visit(number, inode) for each entry whose name is a number. Returns false if the folder cannot be read.
  bool for_each_numbered(const std::string& folder, const std::function<void(int, std::uint64_t)>& visit) const;

  std::string root_;
  bool is_strict_ = false;
};

}  // namespace stoker::host
