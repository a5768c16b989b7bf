#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>

// A stamp is a number that changes when a file is written, or when a folder gains or loses an entry.
namespace stoker::dataset {

inline constexpr std::uint64_t kMissingStamp = 0;

// Links are followed.
std::uint64_t stamp_of(const std::string& path);

// The stamp to keep for something that is about to be read. A file system's clock ticks coarsely, and a second change
// in the tick of the first would not show. So if the last change is that recent, this waits for the tick to end.
std::uint64_t settled_stamp(const struct stat& status);

}  // namespace stoker::dataset
