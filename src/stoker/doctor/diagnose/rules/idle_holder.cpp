#include <algorithm>

#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

using enum telemetry::Reading;

std::optional<Finding> idle_holder(const Signs& signs) {
  // A watch of ten seconds spans a little less between its first and last reading.
  constexpr double kSlackSeconds = 0.6;
  const telemetry::JobWindow& job = signs.job;
  if (job.job.orphaned || job.gpu_idle_seconds < kIdleSeconds - kSlackSeconds || (job.exit && !job.exit->failed()))
    return std::nullopt;
  const telemetry::Usage recent = last_seconds(job, kIdleSeconds);
  const bool asleep = recent[kCores] && *recent[kCores] < kAsleepCores;
  // Whatever waits for a slow disk is not idle.
  const bool blocked = recent[kTrainerBlockedShare] >= kNotableShare || recent[kWorkerBlockedShare] >= kNotableShare;
  const bool lost_batch = job.probe && job.probe->crash && job.probe->crash->lost_batch;
  if (!asleep || blocked || lost_batch || hang(signs)) return std::nullopt;

  Finding finding{.cause = Cause::kIdleHolder, .lost_share = 1, .remedies = {"close_holder"}};
  finding.note("gpu_memory_bytes", gpu_memory_bytes(signs))
      .note("idle_seconds", job.gpu_idle_seconds)
      .note("user", job.job.user);
  finding.settings.push_back({"pids", std::to_string(job.job.pid)});
  if (job.job.notebook) {
    finding.form = "notebook";
    finding.remedies = {"close_kernel"};
  } else if (std::ranges::count(job.processes, 'T', &telemetry::ProcessView::state) > 0) {
    finding.form = "stopped";
    finding.remedies = {"resume_or_close"};
  } else if (!job.job.workers.empty()) {
    finding.also_possible.push_back(Cause::kHang);
    // A batch that did not fit is dropped, and its trainer waits for ever.
    if (recent[kSharedMemoryUsedBytes] >= recent[kSharedMemoryTotalBytes].value_or(0) / 2) {
      finding.also_possible.push_back(Cause::kShmExhausted);
    }
  }
  return finding;
}

}  // namespace stoker::diagnose::rules
