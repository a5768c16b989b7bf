#include <algorithm>
#include <cmath>

#include "stoker/doctor/diagnose/bottleneck.h"
#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

std::optional<Finding> small_batch(const Signs& signs) {
  // There must be room to double the batch at least.
  constexpr double kMostlyEmptyShare = 0.4;
  const auto idle_share = host_idle_share(signs);
  const auto memory_share = gpu_memory_share(signs);
  if (!idle_share || signs.loader == nullptr || !memory_share || *memory_share > kMostlyEmptyShare) return std::nullopt;
  // The host's time goes into launching the model's kernels, which costs the same for any batch.
  const auto launch_share = profile_share(signs.job.probe->profile.step, "model");
  if (launch_share < std::max(0.5, *idle_share * 0.7)) return std::nullopt;
  const telemetry::LoopTimes loop = signs.usage.loop();
  Finding finding = costing(Cause::kSmallBatch, *idle_share);
  finding.note("gpu_idle_share", idle_share)
      .note("gpu_memory_share", memory_share)
      .note("launch_share", launch_share)
      .note("step_seconds", loop.step_seconds / std::max(1.0, loop.batches))
      .note("batch_size", signs.loader->batch_size);
  const double factor = std::clamp(
      std::exp2(std::floor(std::log2(std::min(*finding.max_speedup, 0.8 / std::max(0.01, *memory_share))))), 2.0, 16.0);
  finding.settings.push_back({"proposed_batch_size", factor * signs.loader->batch_size.value_or(1)});
  finding.remedies = {"larger_batch"};
  return finding;
}

}  // namespace stoker::diagnose::rules
