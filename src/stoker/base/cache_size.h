#pragma once

#include <cstdint>
#include <string>

// The size that the doctor and `stoker try` both advise for --cache.
namespace stoker {

// The most that a cache should take. The model, the workers and the page cache need the rest.
double cache_room_bytes(double available_bytes);

// A round figure with some margin, and within the room. It is 0 if the room is under a mebibyte.
std::int64_t cache_bytes_to_advise(double needed_bytes, double room_bytes);

// "8GiB" or "640MiB", for a whole number of mebibytes.
std::string size_as_typed(std::int64_t bytes);

}  // namespace stoker
