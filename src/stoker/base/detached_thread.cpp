#include "stoker/base/detached_thread.h"

#include <csignal>
#include <system_error>
#include <thread>

namespace stoker {

bool start_detached_thread(std::function<void()> work) {
  // A thread inherits its maker's mask, so there is no moment at which it could take a signal.
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  bool started = true;
  try {
    std::thread(std::move(work)).detach();
  } catch (const std::system_error&) {
    started = false;
  }
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return started;
}

}  // namespace stoker
