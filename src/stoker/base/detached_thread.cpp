#include "stoker/base/detached_thread.h"

#include <system_error>
#include <thread>

#include "stoker/base/signals_blocked.h"

namespace stoker {

bool start_detached_thread(std::function<void()> work) {
  const SignalsBlocked blocked;
  try {
    std::thread(std::move(work)).detach();
    return true;
  } catch (const std::system_error&) {
    return false;
  }
}

}  // namespace stoker
