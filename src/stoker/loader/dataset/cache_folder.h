#pragma once

#include <optional>
#include <string>

namespace stoker::dataset {

// Stoker's cache folder, which is made if need be, and which only this user can enter. It is the first that can be
// written of $STOKER_CACHE, $XDG_CACHE_HOME/stoker, ~/.cache/stoker and stoker-UID in the temporary folder. Where one
// exists and is open to others, a private folder inside it is used. Throws Error if there is none.
std::string cache_folder();

// The same folder, if it is there already. This makes nothing.
std::optional<std::string> existing_cache_folder();

}  // namespace stoker::dataset
