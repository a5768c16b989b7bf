#include "stoker/host/usable_cores.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "stoker/base/file.h"
#include "stoker/host/cgroups.h"

namespace stoker::host {

std::vector<int> allowed_cpus(int pid) {
  std::array<cpu_set_t, 8> mask{};  // One cpu_set_t holds only 1,024 cores.
  std::vector<int> cpus;
  if (::sched_getaffinity(pid, sizeof mask, mask.data()) != 0) return cpus;
  const int count = CPU_COUNT_S(sizeof mask, mask.data());
  for (int cpu = 0; std::ssize(cpus) < count; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

double usable_cores() {
  const auto in_mask = std::ssize(allowed_cpus(0));
  const auto cores = static_cast<double>(in_mask > 0 ? in_mask : std::max(1L, ::sysconf(_SC_NPROCESSORS_ONLN)));
  const auto quota = Cgroups().cpu_quota(try_read_file("/proc/self/cgroup").value_or(""));
  return quota ? std::min(cores, quota->cores) : cores;
}

}  // namespace stoker::host
