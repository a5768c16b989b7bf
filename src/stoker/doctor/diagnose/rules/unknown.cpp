#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

using enum telemetry::Reading;

Finding unknown(const Signs& signs) {
  Finding finding{.cause = Cause::kUnknown};
  const bool launched = signs.window.scope.launched;
  const auto because = [&](const char* form, const char* remedy) {
    finding.form = form;
    finding.remedies = {remedy};
    return finding;
  };
  finding.note("input_wait_share", signs.input_wait_share).note("gpu_busy_share", signs.gpu_share);
  if (has_vanished(signs)) return because("ended", "measure_inside");
  if (signs.job.job.orphaned) {
    finding.note("pids", join_pids(signs.job.job.workers)).note("user", signs.job.job.user);
    return because("orphans", "end_orphans");
  }
  if (signs.probed && !signs.long_enough) {
    finding.note("batches", signs.usage.loop().batches / signs.ranks);
    return because("few_batches", "run_longer");
  }
  if (launched && !signs.probed) return because(signs.job.probe ? "no_loop" : "no_probe", "use_a_loader");
  finding.note("cores", signs.usage[kCores]);
  if (signs.bottleneck == Bottleneck::kUnexplained) return because("idle_workers", "check_sampler");
  if (signs.bottleneck != Bottleneck::kNone) return because("no_cores", "try_settings");
  if (!signs.long_enough) return because("short", "watch_longer");
  if (signs.probed && may_use_unread_gpu(signs)) return because("fed", "check_driver");
  if (!signs.gpu_share)
    return because(signs.or_zero(kCores) < kAsleepCores ? "asleep" : "no_gpu_reading", "measure_inside");
  if (signs.gpu_share == 0.0) return because("no_steps", "watch_longer");
  if (signs.gpu_share >= kBusyGpuShare) return because("no_progress", "measure_inside");
  return because("passing", launched ? "run_longer" : "watch_longer");
}

}  // namespace stoker::diagnose::rules
