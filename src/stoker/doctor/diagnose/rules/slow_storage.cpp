#include "stoker/doctor/diagnose/bottleneck.h"
#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

using enum telemetry::Reading;

std::optional<Finding> slow_storage(const Signs& signs) {
  if (signs.bottleneck != Bottleneck::kStorage) return std::nullopt;
  Finding finding = input_finding(signs, Cause::kSlowStorage);
  const auto blocked = signs.usage[signs.workers >= 0.5 ? kWorkerBlockedShare : kTrainerBlockedShare];
  finding.note("blocked_share", signs.probed ? fetch_blocked_share(signs) : blocked > 0.0 ? blocked : std::nullopt);
  if (signs.usage[kDiskReadBytesPerSecond] > 0.0)
    finding.note("disk_read_bytes_per_second", signs.usage[kDiskReadBytesPerSecond]);
  note_loading_profile(signs, finding);
  // Workers that nap only part of the time may be waiting for the slowest among them, or for their successors.
  if (!signs.bottleneck_is_certain && signs.usage[kWorkerRunnableShare] >= 0.5) {
    finding.also_possible.push_back(signs.usage[kWorkerStartsPerSecond] > 0.0 ? Cause::kWorkerRestart
                                                                              : Cause::kSlowPreprocessing);
  }
  finding.remedies = {"local_copy"};
  advise_workers_option(signs, finding);
  return finding;
}

}  // namespace stoker::diagnose::rules
