#pragma once

#include <cstdint>
#include <optional>

#include "stoker/host/proc_fs.h"

namespace stoker::engine {

// What is left for more workers. Whatever is unknown sets no limit.
struct Room {
  std::optional<host::Capacity> memory;  // The machine's or the cgroup's, whichever has less left.
  std::optional<host::Capacity> shared_memory;
  std::optional<host::Capacity> descriptors;  // Counted in descriptors, not bytes.
};

// What one worker takes, with its batches.
struct Footprint {
  std::int64_t memory_bytes = 0;
  std::int64_t shared_memory_bytes = 0;
  std::int64_t descriptors = 0;
};

// For this process.
Room read_room();

// The most workers that fit, where `workers` run now and `ranks` loaders may all grow at once. It is below `workers`
// when something is nearly used up, and at least 1.
int most_workers(const Room& room, const Footprint& each, int workers, int ranks);

}  // namespace stoker::engine
