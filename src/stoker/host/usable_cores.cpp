#include "stoker/host/usable_cores.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "stoker/base/file.h"
#include "stoker/host/cgroups.h"

namespace stoker::host {

double usable_cores() {
  std::array<cpu_set_t, 8> mask{};  // One cpu_set_t holds only 1,024 cores.
  const bool has_mask = ::sched_getaffinity(0, sizeof mask, mask.data()) == 0;
  const auto cores = static_cast<double>(has_mask ? CPU_COUNT_S(sizeof mask, mask.data())
                                                  : std::max(1L, ::sysconf(_SC_NPROCESSORS_ONLN)));
  const auto quota = Cgroups().cpu_quota(try_read_file("/proc/self/cgroup").value_or(""));
  return quota ? std::min(cores, quota->cores) : cores;
}

}  // namespace stoker::host
