#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "stoker/base/clock.h"
#include "stoker/doctor/gpu/source.h"
#include "stoker/doctor/telemetry/census.h"
#include "stoker/doctor/telemetry/library_checker.h"
#include "stoker/doctor/telemetry/process_reader.h"
#include "stoker/doctor/telemetry/sample.h"
#include "stoker/host/cgroups.h"

namespace stoker::telemetry {

// Takes Samples of the machine: the processes that hold a GPU or train, their families, and nothing of the rest.
class Sampler {
 public:
  // `gpu` must outlive the sampler.
  Sampler(gpu::Source& gpu, Scope scope, const host::ProcFs& proc = host::ProcFs(),
          std::function<double()> clock = monotonic_seconds);
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;

  // `events` are the probe's since the previous call. Throws Shortage rather than leave something out.
  Sample take(std::vector<ProbeEvent> events = {});

  // The launched command as it was typed. /proc has only what its process has become.
  void set_launched_command(const std::vector<std::string>& words);

  // From now on reads in depth only the families of these pids, which is cheaper on a busy machine.
  void narrow_to(std::vector<int> pids) { scope_.pids = std::move(pids); }
  // For a report that does not show exact memory. It is then read only while the machine's memory drains.
  void forgo_exact_memory() { wants_exact_memory_ = false; }

 private:
  // Each process to read, and whether in depth.
  std::map<int, bool> choose_processes(const Sample& sample) const;
  void read_processes(Sample& sample);
  void read_memory_if_due(Sample& sample, const std::map<int, bool>& chosen);
  void check_libraries(const Sample& sample, ProcessReader& reader);
  void read_cgroups(Sample& sample, const std::map<int, bool>& chosen);
  const std::string& user_name(unsigned uid);

  gpu::Source& gpu_;
  Scope scope_;
  host::ProcFs proc_;
  std::function<double()> clock_;
  host::Cgroups cgroups_;
  Census census_;
  LibraryChecker libraries_;
  MachineSample machine_;
  bool wants_exact_memory_ = true;
  std::map<int, ProcessReader> readers_;
  std::map<unsigned, std::string> user_names_;

  struct MemoryRound {
    double time_seconds = 0;
    double cost_seconds = 0;
    std::int64_t unexplained_room_bytes = 0;
    std::int64_t worker_faults = 0;
    std::vector<int> pids;
  };
  std::optional<MemoryRound> last_memory_round_;
};

}  // namespace stoker::telemetry
