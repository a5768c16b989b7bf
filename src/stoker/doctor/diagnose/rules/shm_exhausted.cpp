#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/growth.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

using enum telemetry::Reading;

std::optional<Finding> shm_exhausted(const Signs& signs) {
  constexpr double kAlmostFullShare = 0.95;
  Finding finding{.cause = Cause::kShmExhausted,
                  .urgency = Urgency::kRunningOut,
                  .lost_share = 1,
                  .remedies = {"more_shm", "less_prefetch"}};
  const telemetry::Usage now = latest_levels(signs, 2);
  finding.note("shm_total_bytes", now[kSharedMemoryTotalBytes]);
  if (signs.loader != nullptr) finding.note("batch_bytes", signs.loader->batch_bytes);
  const bool no_space = crash_mentioning(signs, {"No space left on device"}) && crash_mentioning(signs, {"</torch_"});
  if (no_space || crash_mentioning(signs, {"Bus error", "out of shared memory", "allocate shared memory",
                                           "insufficient shared memory"})) {
    finding.form = signs.job.probe->crash->lost_batch ? "lost_batch" : "died";
    finding.urgency = Urgency::kStopped;
    return finding;
  }
  const auto used = now[kSharedMemoryUsedBytes];
  const auto total = now[kSharedMemoryTotalBytes];
  if (!used || !total || signs.job.job.workers.empty()) return std::nullopt;
  finding.note("shm_used_bytes", used);
  if (*used >= kAlmostFullShare * *total) return finding;

  // /dev/shm is the whole machine's, so its growth counts only once it is half full.
  const auto growth = steady_growth(signs.whole_intervals(), kSharedMemoryUsedBytes);
  if (!growth || *used < *total / 2 || (*total - *used) / growth->per_second > kRunningOutSeconds) return std::nullopt;
  finding.remedies.insert(finding.remedies.begin(), "clone_kept");
  return note_time_left(finding, (*total - *used) / growth->per_second);
}

}  // namespace stoker::diagnose::rules
