#include "stoker/base/parallel.h"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>

#include "stoker/base/thread_group.h"

namespace stoker {

void run_on_threads(int threads, const std::function<void(const Stop&)>& work, const std::function<void()>& tick) {
  Stop stop = false;
  std::mutex mutex;
  std::condition_variable changed;
  std::exception_ptr failure;
  int ended = 0;
  const auto attempt = [&](const auto& action) {
    try {
      action();
    } catch (const std::exception&) {
      const std::lock_guard lock(mutex);
      if (!failure) failure = std::current_exception();
      stop = true;
    }
  };
  const auto run = [&] {
    attempt([&] { work(stop); });
    const std::lock_guard lock(mutex);
    ++ended;
    changed.notify_all();
  };

  ThreadGroup group;
  int started = 0;
  try {
    for (; started < threads; ++started) group.start("stoker-dataset", run);
  } catch (const std::system_error&) {
    if (started == 0) return work(stop);
  }
  std::unique_lock lock(mutex);
  while (!changed.wait_for(lock, std::chrono::milliseconds(50), [&] { return ended == started; })) {
    lock.unlock();
    if (!stop) attempt(tick);
    lock.lock();
  }
  lock.unlock();
  group.finish(std::chrono::hours(1));
  if (failure) std::rethrow_exception(failure);
}

void for_each_number(std::size_t count, int threads, const std::function<void(std::size_t, const Stop&)>& work,
                     const std::function<void()>& tick) {
  std::atomic<std::size_t> next = 0;
  const auto take_numbers = [&](const Stop& stop) {
    for (std::size_t number = next++; number < count && !stop; number = next++) work(number, stop);
  };
  run_on_threads(static_cast<int>(std::min<std::size_t>(threads, count)), take_numbers, tick);
}

}  // namespace stoker
