#include "stoker/base/thread_group.h"

#include <pthread.h>

#include <condition_variable>
#include <mutex>
#include <utility>

#include "stoker/base/signals_blocked.h"

namespace stoker {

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
