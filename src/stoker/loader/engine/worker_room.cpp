#include "stoker/loader/engine/worker_room.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "stoker/host/usable_memory.h"

namespace stoker::engine {
namespace {

constexpr double kReservedShare = 0.1;
constexpr double kLargestReserve = 1 << 30;
// A forked worker goes on growing as it touches the pages that it shares.
constexpr double kShareTakenAtOnce = 0.5;
constexpr double kUnlimited = 1e6;

double more_that_fit(const std::optional<host::Capacity>& capacity, std::int64_t each, int sharers) {
  if (!capacity || each <= 0) return kUnlimited;
  const double reserve = std::min(kReservedShare * static_cast<double>(capacity->total_bytes), kLargestReserve);
  const double spare = (static_cast<double>(capacity->available_bytes) - reserve) / std::max(sharers, 1);
  return std::floor((spare > 0 ? spare * kShareTakenAtOnce : spare) / static_cast<double>(each));
}

}  // namespace

Room read_room() {
  const host::ProcFs proc;
  const int pid = ::getpid();
  Room room{host::usable_memory(), proc.shared_memory(pid)};
  const std::optional<std::int64_t> most_files = proc.open_file_limit(pid);
  const std::optional<int> files = proc.open_file_count(pid);
  if (most_files && files) room.descriptors = {*most_files, *most_files - *files};
  return room;
}

int most_workers(const Room& room, const Footprint& each, int workers, int ranks) {
  const double more = std::min({more_that_fit(room.memory, each.memory_bytes, ranks),
                                more_that_fit(room.shared_memory, each.shared_memory_bytes, ranks),
                                more_that_fit(room.descriptors, each.descriptors, 1)});
  return static_cast<int>(std::clamp(workers + more, 1.0, kUnlimited));
}

}  // namespace stoker::engine
