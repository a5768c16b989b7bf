#pragma once

namespace stoker::host {

// The cores that this process may use: those in its affinity mask, or its tightest cgroup quota if that is less.
// Always above zero; a quota can make it fractional.
double usable_cores();

}  // namespace stoker::host
