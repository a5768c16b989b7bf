#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "stoker/doctor/telemetry/jobs.h"
#include "stoker/doctor/telemetry/sample.h"

namespace stoker::telemetry {

// A mean weighted by time, which is unknown until something is added.
class Mean {
 public:
  void add(std::optional<double> value, double seconds) {
    if (!value) return;
    sum_ += *value * seconds;
    seconds_ += seconds;
  }
  Mean& operator+=(const Mean& other) {
    sum_ += other.sum_;
    seconds_ += other.seconds_;
    return *this;
  }
  // Lets what has been added so far count for no more than `seconds`.
  void fade_to(double seconds) {
    if (seconds_ <= seconds) return;
    sum_ *= seconds / seconds_;
    seconds_ = seconds;
  }
  double seconds() const { return seconds_; }
  std::optional<double> value() const { return seconds_ > 0 ? std::optional(sum_ / seconds_) : std::nullopt; }

 private:
  double sum_ = 0;
  double seconds_ = 0;
};

// Shares run from 0 to 1. "Runnable" is running or queued for a core. The workers are the loader's processes, or the
// threads of Stoker's own loader.
enum class Reading : std::uint8_t {
  kGpuShare,  // The mean over the job's cards.

  kCores,       // Used by the whole job.
  kDelayCores,  // Its threads queued for a core, on average.
  kTrainerCores,
  kTrainerSystemCores,
  kTrainerDelayCores,
  kTrainerRunShare,  // Of the main thread, the mean over ranks.
  kTrainerRunnableShare,
  kTrainerBlockedShare,  // On a disk, a mount or a socket.
  kTrainerPollShare,     // Asleep in the way that waiting for a batch looks.
  kTrainerWakeupsPerSecond,
  kPinThreadShare,
  kWorkers,
  kWorkerStartsPerSecond,
  kWorkerCores,
  kWorkerSystemCores,
  kWorkerRunShare,  // Of the main thread, the mean over workers.
  kWorkerRunnableShare,
  kWorkerBlockedShare,

  // About the cores on which data is loaded: the workers' or, with none, the trainers'.
  kAllowedCores,  // By mask and quota.
  kQuotaCores,    // Only if it allows fewer than the mask.
  kIdleCores,     // Among those that are allowed.
  kOthersCores,   // Among those, taken by other jobs.
  kIdleForbiddenCores,
  kMachineCores,
  kThrottledShare,  // Of the quota's periods.

  kReadBytesPerSecond,  // From files, the page cache and pipes.
  kDiskReadBytesPerSecond,
  kDiskWriteBytesPerSecond,

  kTrainerMemoryBytes,  // Anonymous memory.
  kWorkerMemoryBytes,   // The same, so with pages that are shared since the fork counted in each worker.
  kWorkerPrivateBytes,  // Exact, but read only now and then.
  kAvailableMemoryBytes,
  kSharedMemoryUsedBytes,
  kSharedMemoryTotalBytes,
  kOpenFiles,  // Of the process that is nearest its limit.
  kOpenFileLimit,

  kCount,
};

struct CardUsage {
  Mean busy_share;
  Mean own_share;     // By the driver's count for each process.
  Mean others_share;  // The same, for other jobs.
  Mean memory_traffic_share;
  // While the card is busy:
  Mean slowdown_share;  // Heat or the power brake hold the clock down.
  Mean clock_share;     // Of the highest clock.
  Mean link_share;      // Of the link's full bandwidth.

  CardUsage& operator+=(const CardUsage& other);
};

// What one job did over a stretch of time. Stretches add up, so any window is the sum of its intervals.
struct Usage {
  double start_seconds = 0;  // On the clock of Sample::time_seconds.
  double seconds = 0;
  std::array<Mean, static_cast<std::size_t>(Reading::kCount)> means;
  std::map<std::string, CardUsage> cards;  // By UUID.
  // From the probe.
  std::map<int, LoopTimes> ranks;
  std::map<std::string, LoopTimes> loaders;  // Summed over ranks.
  FetchTimes fetch;

  std::optional<double> operator[](Reading reading) const { return means[static_cast<std::size_t>(reading)].value(); }
  void set(Reading reading, std::optional<double> value) {
    means[static_cast<std::size_t>(reading)].add(value, seconds);
  }
  double end_seconds() const { return start_seconds + seconds; }
  // Summed over ranks.
  LoopTimes loop() const;

  // `later` follows this stretch.
  Usage& operator+=(const Usage& later);
};

Usage sum(std::span<const Usage> intervals);

// The mean of the driver's periods since the previous snapshot or, if none has ended, its latest.
std::optional<double> busy_share(const gpu::Card& card);

// What `job`, as grouped in `after`, did between two samples; `earlier_pids` were its processes in `before`.
Usage measure(const Job& job, const std::vector<int>& earlier_pids, const Sample& before, const Sample& after);

}  // namespace stoker::telemetry
