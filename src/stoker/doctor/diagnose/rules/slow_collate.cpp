#include "stoker/doctor/diagnose/bottleneck.h"
#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

using enum telemetry::Reading;

std::optional<Finding> slow_collate(const Signs& signs) {
  if (signs.bottleneck != Bottleneck::kCollate) return std::nullopt;
  Finding finding = input_finding(signs, Cause::kSlowCollate);
  if (signs.loader != nullptr) {
    const telemetry::SecondsByName& loading = signs.job.probe->profile.loading;
    finding.note("collate_share", profile_share(loading, "collate"))
        .note("handover_share", profile_share(loading, "handover"))
        .note("batch_tensors", signs.loader->batch_tensors)
        .note("batch_bytes", signs.loader->batch_bytes);
    note_loading_profile(signs, finding);
  } else {
    finding.note("system_cores", signs.or_zero(kWorkerSystemCores) + signs.or_zero(kTrainerSystemCores));
    finding.also_possible.push_back(Cause::kSlowPreprocessing);
    // Many tiny batches take as many handshakes as batches of many tensors.
    if (gpu_memory_share(signs) < 0.5 && signs.gpu_share) finding.also_possible.push_back(Cause::kSmallBatch);
  }
  if (signs.usage[kPinThreadShare] > 0.0) finding.note("pin_thread_share", signs.usage[kPinThreadShare]);
  finding.remedies = {"pack_batches"};
  return finding;
}

}  // namespace stoker::diagnose::rules
