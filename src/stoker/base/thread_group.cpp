#include "stoker/base/thread_group.h"

#include <pthread.h>

#include <condition_variable>
#include <csignal>
#include <mutex>
#include <utility>

namespace stoker {
namespace {

// A new thread inherits the mask, so that there is no moment in which it could take a signal.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t blocked;
    sigfillset(&blocked);
    // Faults stay deliverable, for crash handlers such as Python's faulthandler.
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &previous_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

}  // namespace

struct ThreadGroup::Census {
  std::mutex mutex;
  std::condition_variable changed;
  std::size_t ended = 0;
};

ThreadGroup::ThreadGroup() : census_(std::make_shared<Census>()) {}

void ThreadGroup::start(const char* name, std::function<void()> work) {
  const SignalsBlocked blocked;
  threads_.emplace_back([name, census = census_, work = std::move(work)] {
    pthread_setname_np(pthread_self(), name);
    work();
    const std::lock_guard lock(census->mutex);
    ++census->ended;
    census->changed.notify_all();
  });
}

void ThreadGroup::finish(std::chrono::milliseconds patience) {
  if (threads_.empty()) return;
  std::unique_lock lock(census_->mutex);
  const bool all_ended = census_->changed.wait_for(lock, patience, [&] { return census_->ended == threads_.size(); });
  lock.unlock();
  for (std::thread& thread : threads_) all_ended ? thread.join() : thread.detach();
  threads_.clear();
  census_ = std::make_shared<Census>();
}

}  // namespace stoker
