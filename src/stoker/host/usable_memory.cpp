#include "stoker/host/usable_memory.h"

#include "stoker/base/file.h"
#include "stoker/host/cgroups.h"

namespace stoker::host {

std::optional<Capacity> usable_memory() {
  const std::optional<Capacity> machine = ProcFs().machine_memory();
  const auto limit = Cgroups().memory_limit(try_read_file("/proc/self/cgroup").value_or(""));
  if (!limit || (machine && machine->available_bytes <= limit->available_bytes)) return machine;
  return Capacity{limit->limit_bytes, limit->available_bytes};
}

}  // namespace stoker::host
