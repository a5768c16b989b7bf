#include "stoker/doctor/telemetry/sample.h"

#include <algorithm>

namespace stoker::telemetry {

const ProcessSample* Sample::find(int pid) const {
  const auto found = std::ranges::lower_bound(processes, pid, {}, &ProcessSample::pid);
  return found != processes.end() && found->pid == pid ? &*found : nullptr;
}

}  // namespace stoker::telemetry
