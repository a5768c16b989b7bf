#include "stoker/doctor/gpu/source.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>

#include <array>
#include <cerrno>
#include <future>

#include "stoker/base/detached_thread.h"
#include "stoker/base/shortage.h"
#include "stoker/doctor/gpu/card_reader.h"
#include "stoker/doctor/gpu/nvml_api.h"

namespace stoker::gpu {
namespace {

using Clock = std::chrono::steady_clock;

Clock::time_point after(double seconds) {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

struct Driver {
  Snapshot facts;  // all but the cards
  std::vector<CardReader> readers;
};

// The driver opens device files, and blames itself or the card if it cannot.
void require_spare_descriptors() {
  constexpr int kWanted = 16;
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  for (int fd = 0, spare = 0; spare < kWanted; ++fd) {
    if (static_cast<rlim_t>(fd) >= limit.rlim_cur) throw Shortage(EMFILE);
    if (::fcntl(fd, F_GETFD) < 0) ++spare;
  }
}

Driver start_driver(const std::string& library) {
  const auto loaded = load_nvml(library);
  if (!loaded) return {.facts = {.obstacle = Obstacle::kNoLibrary}};
  require_spare_descriptors();
  const auto api = std::make_shared<const NvmlApi>(*loaded);
  unsigned count = 0;
  nvmlReturn_t result = api->init();
  if (result == NVML_SUCCESS) result = api->count(&count);
  if (result != NVML_SUCCESS) return {.facts = {.obstacle = obstacle_of(result)}};

  Driver driver;
  std::array<char, NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE + 1> version{};
  if (api->driver_version(version.data(), NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE) == NVML_SUCCESS) {
    driver.facts.driver_version = version.data();
  }
  int cuda_version = 0;
  if (api->cuda_version(&cuda_version) == NVML_SUCCESS) driver.facts.cuda_version = cuda_version;
  for (unsigned index = 0; index < count; ++index) driver.readers.emplace_back(api, index);
  return driver;
}

class NvmlSource final : public Source {
 public:
  explicit NvmlSource(const NvmlOptions& options)
      : start_deadline_(after(options.start_timeout_seconds)), read_timeout_seconds_(options.read_timeout_seconds) {
    const auto start =
        std::make_shared<std::packaged_task<Driver()>>([library = options.library] { return start_driver(library); });
    starting_ = start->get_future();
    if (!start_detached_thread([start] { (*start)(); })) (*start)();
  }

  Snapshot read() override {
    if (starting_.valid()) {
      if (starting_.wait_until(start_deadline_) != std::future_status::ready) return {.obstacle = Obstacle::kTimedOut};
      driver_.facts.obstacle = Obstacle::kFailed;  // For later calls, if get() throws.
      driver_ = starting_.get();
    }
    // The cards are read side by side, so that one that hangs takes no time from the others.
    for (CardReader& reader : driver_.readers) reader.start();
    const auto deadline = after(read_timeout_seconds_);
    Snapshot snapshot = driver_.facts;
    // By the time that the last to start has finished, the others mostly have, so this thread sleeps only once.
    snapshot.cards.resize(driver_.readers.size());
    for (std::size_t index = snapshot.cards.size(); index-- > 0;)
      snapshot.cards[index] = driver_.readers[index].finish(deadline);
    return snapshot;
  }

 private:
  Clock::time_point start_deadline_;
  double read_timeout_seconds_;
  std::future<Driver> starting_;
  Driver driver_;
};

}  // namespace

std::unique_ptr<Source> open_nvml(const NvmlOptions& options) {
#ifdef M_ARENA_MAX
  // Each card is read on a thread of its own, and glibc would give each of those a heap.
  ::mallopt(M_ARENA_MAX, 1);
#endif
  return std::make_unique<NvmlSource>(options);
}

}  // namespace stoker::gpu
