#include "stoker/doctor/diagnose/host_memory.h"

#include <algorithm>

namespace stoker::diagnose {
namespace {

using enum telemetry::Reading;

// Less than this in each process, over the whole watch, is its allocator settling.
constexpr double kNotableBytes = 64 << 20;

std::optional<Growth> notable_growth(const Signs& signs, telemetry::Reading reading) {
  const auto growth = steady_growth(signs.whole_intervals(), reading);
  const double processes = reading == kTrainerMemoryBytes ? signs.ranks : std::max(1.0, signs.or_zero(kWorkers));
  // New workers' heaps fragment up to their working size first. Under `run` that is watched too, so the later half of
  // the growth has to be notable alone.
  const double counted_share = reading == kWorkerMemoryBytes && signs.window.scope.launched ? 0.5 : 1;
  return growth && growth->total * counted_share >= kNotableBytes * processes ? growth : std::nullopt;
}

// A leak keeps what it takes. A young trainer that also gives memory back is cycling large tensors through its heap,
// which fragments to several times their size before it settles.
std::optional<Growth> trainer_growth(const Signs& signs) {
  constexpr double kSettlingSeconds = 120;
  constexpr double kCyclingShare = 0.05;
  const auto growth = notable_growth(signs, kTrainerMemoryBytes);
  if (!growth || signs.job.age_seconds >= kSettlingSeconds) return growth;
  const double given_back = total_fall(signs.whole_intervals(), kTrainerMemoryBytes);
  return given_back < kCyclingShare * growth->total ? growth : std::nullopt;
}

// Copying a shared page adds to a worker's private memory, and not to its resident memory.
std::optional<Growth> copy_on_write(const Signs& signs) {
  if (const auto growth = notable_growth(signs, kWorkerPrivateBytes)) return growth;
  // A short watch has few exact readings. They count if the machine's memory falls steadily, and by about as much.
  const auto growth = overall_growth(signs.job.timeline, kWorkerPrivateBytes);
  const auto drain = steady_growth(signs.whole_intervals(), kAvailableMemoryBytes, -1);
  const bool agree = growth && drain && growth->total >= kNotableBytes && growth->per_second >= drain->per_second / 2;
  return agree ? growth : std::nullopt;
}

}  // namespace

MemoryGrowth memory_growth(const Signs& signs) {
  return {trainer_growth(signs), notable_growth(signs, kWorkerMemoryBytes), copy_on_write(signs)};
}

const telemetry::LargeList* note_large_list(const Signs& signs, Finding& finding) {
  if (!signs.job.probe) return nullptr;
  const telemetry::LargeList* largest = nullptr;
  for (const auto& [key, loader] : signs.job.probe->loaders) {
    const auto& list = loader.large_list;
    if (list && (largest == nullptr || list->bytes > largest->bytes)) largest = &*list;
  }
  if (largest == nullptr) return nullptr;
  finding.note("list_owner", largest->owner).note("list", largest->expression);
  finding.note("list_rows", static_cast<double>(largest->rows)).note("list_bytes", static_cast<double>(largest->bytes));
  return largest;
}

}  // namespace stoker::diagnose
