#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

std::optional<Finding> worker_restart(const Signs& signs) {
  if (signs.restart_share <= 0) return std::nullopt;
  Finding finding = costing(Cause::kWorkerRestart, signs.restart_share);
  finding.note("restart_share", signs.restart_share).note("gpu_busy_share", signs.gpu_share);
  const telemetry::LoopTimes loop = signs.usage.loop();
  if (loop.epochs > 0) {
    finding.note("first_batch_seconds", loop.first_wait_seconds / loop.epochs)
        .note("epoch_seconds", loop.total_seconds() / loop.epochs);
  }
  const telemetry::LoaderFacts* loader = signs.loader;
  const bool starts_workers = loader == nullptr || (loader->workers > 0 && !loader->persistent && !loader->native);
  if (!starts_workers) finding.form = "refill";
  finding.remedies = {starts_workers ? "keep_workers" : "longer_epochs"};
  return finding;
}

}  // namespace stoker::diagnose::rules
