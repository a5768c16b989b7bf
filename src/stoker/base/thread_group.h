#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

namespace stoker {

// Threads that live inside somebody else's process: they take no signals, and one that is stuck in the kernel (on a
// dead network mount, say) cannot hold up the process's exit.
class ThreadGroup {
 public:
  ThreadGroup();
  ThreadGroup(const ThreadGroup&) = delete;
  ThreadGroup& operator=(const ThreadGroup&) = delete;
  ~ThreadGroup() { finish(); }

  // `work` must own, or share, all that it uses, since it may be left behind. `name` has at most 15 bytes.
  void start(const char* name, std::function<void()> work);

  // Joins the threads, which must have been told to end, and leaves behind any that outlast `patience`.
  void finish(std::chrono::milliseconds patience = std::chrono::seconds(1));

 private:
  struct Census;
  std::shared_ptr<Census> census_;
  std::vector<std::thread> threads_;
};

}  // namespace stoker
