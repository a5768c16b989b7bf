#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What the files of /proc say. No parser throws: text of another shape gives an empty result.
namespace stoker::host {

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
  std::int64_t page_faults = 0;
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
std::optional<ProcessStatus> parse_status(std::string_view text);
std::optional<SchedulerStat> parse_schedstat(std::string_view text);
std::optional<ProcessIo> parse_io(std::string_view text);
std::optional<ProcessMemory> parse_smaps_rollup(std::string_view text);
// Sorted, and each once.
std::vector<std::string> parse_mapped_libraries(std::string_view maps);

// Of /proc/stat, /proc/meminfo and /proc/uptime.
std::vector<CpuTime> parse_cpu_times(std::string_view text);
std::optional<Capacity> parse_meminfo(std::string_view text);
std::optional<double> parse_uptime(std::string_view text);

}  // namespace stoker::host
