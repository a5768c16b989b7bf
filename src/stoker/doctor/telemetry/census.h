#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "stoker/host/proc_fs.h"
#include "stoker/host/process_list.h"

namespace stoker::telemetry {

// The name that PyTorch gives its loader workers.
inline constexpr std::string_view kTorchWorkerName = "pt_data_worker";

// The frameworks among a process's mapped libraries.
std::vector<std::string> frameworks_among(const std::vector<std::string>& libraries);

// Knows every process's parent and name, at little cost: a process is read when it appears, and then ever more
// rarely, since it is in its first moments that it calls exec, takes a name and imports a framework.
class Census {
 public:
  explicit Census(host::ProcFs proc) : proc_(std::move(proc)) {}

  // With `find_trainers` off, known processes are never read again.
  void update(bool find_trainers);
  // Takes a newer reading of a known process.
  void note(int pid, const host::ProcessStat& stat);
  // So that it is not looked for at each update until the next listing drops it.
  void note_ended(int pid);

  // Loader workers, and Python processes that have a framework mapped.
  const std::vector<int>& training_processes() const { return training_; }
  // 0 if unknown.
  int parent(int pid) const;
  // `roots` that exist, and all their descendants.
  std::vector<int> with_descendants(const std::vector<int>& roots) const;

 private:
  struct Entry {
    int pid = 0;
    int parent = 0;
    std::uint32_t inode = 0;
    float cpu_seconds_when_mapped = -1;
    std::int16_t updates_to_wait = 0;
    std::int16_t pause_updates = 1;
    bool trains = false;
  };

  void take_in(const std::vector<host::ProcessEntry>& listed, bool find_trainers);
  void read(Entry& entry, bool find_trainers) const;

  host::ProcFs proc_;
  host::ProcessList processes_;
  std::vector<Entry> entries_;  // By pid. Every update passes over all, so they are small and side by side.
  std::vector<int> training_;
  bool is_first_update_ = true;
};

}  // namespace stoker::telemetry
