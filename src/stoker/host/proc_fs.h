#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stoker::host {

struct ProcessEntry {
  int pid = 0;
  std::uint64_t inode = 0;  // Changes when the pid is reused, and now and then for no reason.
};

struct ProcessStat {
  std::string name;
  char state = '?';
  int parent = 0;
  int session = 0;
  int threads = 0;
  double user_seconds = 0;
  double system_seconds = 0;
  double reaped_seconds = 0;  // CPU time of the children that it has waited for.
  double start_seconds = 0;   // Since boot. With the pid, it identifies the process.
  std::int64_t virtual_bytes = 0;
  std::int64_t resident_bytes = 0;
  int exit_status = 0;  // Of a zombie, as wait() gives it. Reads 0 for other users.
};

struct ProcessStatus {
  unsigned uid = 0;
  std::vector<int> cpus;
  std::optional<std::int64_t> anonymous_bytes;
  std::uint64_t pending_signals = 0;  // Bit n - 1 is signal n.
};

struct SchedulerStat {
  double run_seconds = 0;
  double delay_seconds = 0;  // Runnable, but queued for a core.
  std::int64_t wakeups = 0;
};

struct ProcessIo {
  std::int64_t read_bytes = 0;  // Through read(), so with cache hits and pipes.
  std::int64_t disk_read_bytes = 0;
  std::int64_t disk_write_bytes = 0;
};

struct ProcessMemory {
  std::int64_t proportional_bytes = 0;  // PSS: a shared page is split among its users.
  std::int64_t private_bytes = 0;
};

struct CpuTime {
  int cpu = 0;
  double busy_seconds = 0;  // With time stolen by the hypervisor.
  double idle_seconds = 0;
};

struct Capacity {
  std::int64_t total_bytes = 0;
  std::int64_t available_bytes = 0;
};

std::optional<ProcessStat> parse_stat(std::string_view text);

// Reads /proc. A reading is empty where the process has ended or this user may not see it.
class ProcFs {
 public:
  // `root` is put before every path, so that tests can supply a tree of their own.
  explicit ProcFs(std::string root = "") : root_(std::move(root)) {}

  const std::string& root() const { return root_; }
  std::optional<std::string> read(int pid, std::string_view file) const;

  std::vector<ProcessEntry> processes() const;
  std::optional<ProcessStat> stat(int pid) const;
  std::optional<ProcessStatus> status(int pid) const;
  std::vector<std::string> command(int pid) const;
  std::optional<ProcessIo> io(int pid) const;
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
  // The kernel function in which the main thread sleeps; empty if it runs or this is hidden.
  std::string wait_channel(int pid) const;

  std::vector<CpuTime> cpu_times() const;
  std::optional<Capacity> machine_memory() const;
  std::optional<double> uptime_seconds() const;
  // Whether /proc is mounted with hidepid, and that applies to this user.
  bool hides_processes() const;
  // Whether this is a container with pids of its own, which a driver's pids need not match.
  bool in_pid_namespace() const;

 private:
  std::string path(int pid, std::string_view file) const;

  std::string root_;
};

}  // namespace stoker::host
