#include "stoker/loader/dataset/descriptors.h"

#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <thread>

#include "stoker/base/error.h"

namespace stoker::dataset {
namespace {

// Counters need no lock, which a fork could leave held.
std::atomic<int> turns = 0;
std::atomic<int> rounds = 0;
std::array<std::atomic<int>, 3> kept{};

// The turns that are held now no longer count.
void forget_turns() {
  ++rounds;
  turns = 0;
}

// A child has none of the threads that held turns.
[[maybe_unused]] const int kForkHandler = ::pthread_atfork(nullptr, nullptr, forget_turns);

// Asked each time, since a job may lower it.
rlim_t open_file_limit() {
  rlimit limit{};
  return ::getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur : 0;
}

int share_of_limit(rlim_t divisor, rlim_t most) {
  return static_cast<int>(std::clamp<rlim_t>(open_file_limit() / divisor, 1, most));
}

}  // namespace

void fail_on_file(std::string_view action, const std::string& path, int error_number) {
  throw_if_shortage(error_number);
  throw FileError(action, path, error_number);
}

OpenTurn::OpenTurn() {
  // Threads that are stuck on a dead mount must not stop all others for good.
  constexpr int kMostWaits = 5000;
  for (int waits = 0;; ++waits) {
    if (waits == kMostWaits && round_ == rounds) forget_turns();
    round_ = rounds;
    const int others = turns++;
    if (others <= 0 || others < share_of_limit(8, 1024) || waits == kMostWaits) return;
    --turns;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

OpenTurn::~OpenTurn() {
  if (round_ == rounds) --turns;
}

std::shared_ptr<const UniqueFd> try_keep(KeptFor use, UniqueFd& fd) {
  std::atomic<int>& count = kept[static_cast<std::size_t>(use)];
  if (count++ >= (use == KeptFor::kShard ? share_of_limit(8, 128) : share_of_limit(64, 8))) {
    --count;
    return nullptr;
  }
  return {new UniqueFd(std::move(fd)), [&count](const UniqueFd* held) {
            delete held;
            --count;
          }};
}

}  // namespace stoker::dataset
