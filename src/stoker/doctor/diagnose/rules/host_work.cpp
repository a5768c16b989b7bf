#include "stoker/doctor/diagnose/bottleneck.h"
#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

using enum telemetry::Reading;

std::optional<Finding> host_work(const Signs& signs) {
  const auto idle_share = host_idle_share(signs);
  if (!idle_share || small_batch(signs)) return std::nullopt;
  const auto copying = unpinned_copy(signs);
  const double lost_share = *idle_share - (copying ? copying->lost_share : 0);
  if (lost_share < kNotableShare) return std::nullopt;

  Finding finding = costing(Cause::kHostWork, lost_share);
  finding.note("gpu_idle_share", idle_share).note("input_wait_share", signs.input_wait_share);
  finding.note("trainer_cores", signs.usage[kTrainerCores]);
  if (signs.usage[kDiskWriteBytesPerSecond] > 0.0)
    finding.note("disk_write_bytes_per_second", signs.usage[kDiskWriteBytesPerSecond]);
  finding.remedies = {"lighten_loop"};
  if (signs.probed) {
    const telemetry::Profile& profile = signs.job.probe->profile;
    finding.note("step_place", largest(profile.step_lines));
    if (profile_share(profile.step, "gc") >= lost_share / 2) {
      finding.note("gc_share", profile_share(profile.step, "gc")).remedies = {"collect_less"};
    }
    return finding;
  }
  finding.remedies.emplace_back("measure_inside");
  if (signs.workers < 0.5) {
    finding.form = "lone";
    finding.also_possible.push_back(Cause::kTooFewWorkers);
  } else {
    finding.note("worker_cores", signs.usage[kWorkerCores]);
  }
  if (gpu_memory_share(signs) < 0.5) finding.also_possible.push_back(Cause::kSmallBatch);
  return finding;
}

}  // namespace stoker::diagnose::rules
