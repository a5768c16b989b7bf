#pragma once

#include <vector>

namespace stoker::host {

// The cores in a process's mask, where 0 is this process; none if that cannot be read.
std::vector<int> allowed_cpus(int pid);

// The cores that this process may use: those in its affinity mask, or its tightest cgroup quota if that is less.
// Always above zero; a quota can make it fractional.
double usable_cores();

}  // namespace stoker::host
