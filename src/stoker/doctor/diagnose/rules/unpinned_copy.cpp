#include <algorithm>

#include "stoker/doctor/diagnose/bottleneck.h"
#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

std::optional<Finding> unpinned_copy(const Signs& signs) {
  // The slow end of copies from pageable memory. The call also waits for earlier kernels, so its time alone is no
  // proof.
  constexpr double kPageableBytesPerSecond = 3e9;
  const auto idle_share = host_idle_share(signs);
  if (!idle_share || signs.loader == nullptr || signs.loader->pinned != false) return std::nullopt;
  const telemetry::LoopTimes loop = signs.usage.loop();
  const double bytes = static_cast<double>(signs.loader->batch_bytes.value_or(0)) * loop.batches;
  const double in_copies = profile_share(signs.job.probe->profile.step, "copy").value_or(0) * loop.step_seconds;
  const double lost_share =
      std::min(*idle_share, std::min(in_copies, bytes / kPageableBytesPerSecond) / loop.total_seconds());
  if (lost_share < kNotableShare) return std::nullopt;
  Finding finding = costing(Cause::kUnpinnedCopy, lost_share);
  finding.note("copy_share", lost_share)
      .note("gpu_idle_share", idle_share)
      .note("batch_bytes", signs.loader->batch_bytes);
  finding.remedies = {"pin_memory"};
  return finding;
}

}  // namespace stoker::diagnose::rules
