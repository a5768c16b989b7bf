#pragma once

#include <string>
#include <vector>

namespace stoker::launch {

// Takes `command` off the end of this process's own command line, as `ps` and `pkill -f` read it. A signal for whatever
// matches the job's name then goes to the job alone, and is not passed on to it a second time.
void drop_from_own_title(const std::vector<std::string>& command);

}  // namespace stoker::launch
