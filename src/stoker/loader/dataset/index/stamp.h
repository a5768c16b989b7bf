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

// Whether a folder's times may stand still while its entries change, as on the mounts of object stores.
bool may_keep_no_times(const std::string& path, const struct stat& folder);

// The stamp for such a folder is the present time. It is even, whereas all others are odd.
std::uint64_t time_stamp();

// Whether what had this stamp is unchanged. A time stamp holds only for whoever had `asked` for the index by then.
bool still_holds(std::uint64_t stamp, const std::string& path, std::uint64_t asked);

}  // namespace stoker::dataset
