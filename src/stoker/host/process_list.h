#pragma once

#include <optional>
#include <vector>

#include "stoker/host/proc_fs.h"

namespace stoker::host {

// The machine's processes, kept up to date for much less than listing /proc, which takes milliseconds for thousands.
// The kernel hands out pids in order and says which was the last, so mostly only those since then are looked up.
class ProcessList {
 public:
  static constexpr int kUpdatesPerListing = 60;

  // Has every process that is alive, by pid. One that has ended may stay for up to kUpdatesPerListing updates.
  const std::vector<ProcessEntry>& update(const ProcFs& proc);

 private:
  void look_up(const ProcFs& proc, int pid);

  std::vector<ProcessEntry> entries_;
  std::optional<int> last_pid_;
  int updates_since_listing_ = 0;
};

}  // namespace stoker::host
