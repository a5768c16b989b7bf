#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "stoker/doctor/gpu/readings.h"
#include "stoker/doctor/telemetry/probe_event.h"
#include "stoker/host/cgroups.h"
#include "stoker/host/proc_fs.h"

// Raw readings at one moment. Everything that is shown or judged is derived from a series of these, live or replayed.
namespace stoker::telemetry {

// Sums over some of a process's threads, ended ones included.
struct ThreadTimes {
  int count = 0;
  double run_seconds = 0;
  double delay_seconds = 0;
};

// A mapped library with no machine code for the card.
struct UnfitLibrary {
  std::string path;
  int capability = 0;
  bool compiled = false;  // The driver will compile its PTX. Otherwise its kernels cannot run at all.
  std::uint64_t ptx_bytes = 0;
  std::string suitable_cuda;  // The builds that suit this card and driver: "11.1-11.8".
};

// The command of one of this user's processes, with nothing masked. It is never stored.
struct OwnCommand {
  std::string line;        // Quoted for a shell.
  bool is_exact = false;   // Pasting it runs the same words.
  bool suits_log = false;  // It is exact, and all that masking hides of it is names such as "resnet50".
};

// Counters run from the process's start.
struct ProcessSample {
  int pid = 0;
  host::ProcessStat stat;
  unsigned uid = 0;
  std::string user;
  std::string command;            // Quoted for a shell, and masked.
  bool command_is_exact = false;  // Nothing is masked or cut, so it can be pasted.
  std::uint32_t command_id = 0;   // Equal where two processes of one recording have the same command.
  OwnCommand own_command;
  std::string container;
  std::string slurm_job;
  std::vector<std::string> frameworks;  // Mapped: "torch", "tensorflow", "jax", "paddle".
  bool runs_loop = false;               // The probe has timed a loop in it, or it has had loader workers.
  bool loads_data = false;              // A loader worker, by its name or by the probe's word.
  std::optional<bool> has_gpu_open;

  // The rest is read only for the jobs in scope.
  std::vector<int> cpus;
  std::optional<int> cgroup;  // Index into Sample::cgroups.
  std::optional<host::SchedulerStat> main_thread;
  std::optional<ThreadTimes> all_threads;
  ThreadTimes loader_threads;  // Those of Stoker's own loader.
  ThreadTimes pin_threads;
  std::string wait_channel;  // The kernel function in which the main thread sleeps; hidden for other users.
  std::optional<host::ProcessIo> io;
  std::optional<std::int64_t> anonymous_bytes;
  std::optional<host::ProcessMemory> memory;  // The latest reading, which may be old; see Sample::memory_is_fresh.
  std::optional<int> open_files;
  std::optional<std::int64_t> open_file_limit;
  std::vector<UnfitLibrary> unfit_libraries;  // Looked for only while it seems to be starting.

  bool has_command_of(const ProcessSample& other) const {
    return command_id != 0 ? command_id == other.command_id : command == other.command;
  }
};

struct CgroupSample {
  std::optional<host::CpuQuota> cpu;
  std::optional<host::MemoryLimit> memory;
  std::optional<std::int64_t> oom_kills;
  std::optional<host::Capacity> shared_memory;  // The /dev/shm of the first process found in it.
};

struct MachineSample {
  std::string host_name;
  std::optional<double> uptime_seconds;
  std::vector<host::CpuTime> cpus;
  std::optional<host::Capacity> memory;
  bool hides_processes = false;
  bool in_pid_namespace = false;
};

// What is being watched. It is in every Sample so that a replay judges the same jobs over the same time.
struct Scope {
  // The jobs that these processes belong to; with none, every job on the machine.
  std::vector<int> pids;
  // The one pid is a command that runs with the probe: all its descendants are one job, judged over its whole life.
  bool launched = false;
  // How far back other jobs are judged.
  double window_seconds = 30;
};

struct Exit {
  int code = 0;
  int signal = 0;

  bool failed() const { return code != 0 || signal != 0; }
  int shell_status() const { return signal != 0 ? 128 + signal : code; }
};

struct Sample {
  double time_seconds = 0;  // Monotonic.
  double unix_seconds = 0;
  Scope scope;
  MachineSample machine;
  gpu::Snapshot gpu;
  std::vector<ProcessSample> processes;  // By pid.
  std::vector<CgroupSample> cgroups;
  bool memory_is_fresh = false;    // Every ProcessSample::memory holds for this sample.
  std::vector<ProbeEvent> events;  // Since the previous sample.
  std::optional<Exit> exit;        // Of a launched command, in the last sample.

  const ProcessSample* find(int pid) const;
};

}  // namespace stoker::telemetry
