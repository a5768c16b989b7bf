#pragma once

#include <functional>

namespace stoker {

// Runs `work` on a thread that nobody joins, for calls that may never return. So `work` must own all that it touches,
// and must not throw. The thread takes no signals. Returns false if the system has no thread to spare.
bool start_detached_thread(std::function<void()> work);

}  // namespace stoker
