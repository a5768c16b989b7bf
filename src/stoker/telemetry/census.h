#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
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

  // Loader workers, and Python processes that have a framework mapped.
  const std::vector<int>& training_processes() const { return training_; }
  // 0 if unknown.
  int parent(int pid) const;
  // `roots` that exist, and all their descendants.
  std::vector<int> with_descendants(const std::vector<int>& roots) const;

 private:
  struct Entry {
    std::uint64_t inode = 0;
    int parent = 0;
    bool trains = false;
    double cpu_seconds_when_mapped = -1;
    std::int64_t seen_update = 0;
    std::int64_t next_update = 0;
    int pause_updates = 1;
  };

  void read(int pid, Entry& entry, bool find_trainers);

  host::ProcFs proc_;
  host::ProcessList processes_;
  std::unordered_map<int, Entry> entries_;
  std::vector<int> training_;
  std::int64_t updates_ = 0;
};

}  // namespace stoker::telemetry
