#include <algorithm>

#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

using enum telemetry::Reading;

std::optional<Finding> cpu_contended(const Signs& signs) {
  if (signs.cpu != CpuSupply::kContended) return std::nullopt;
  Finding finding = input_finding(signs, Cause::kCpuContended);
  finding.note("others_cores", signs.usage[kOthersCores]).note("queued_threads", signs.usage[kDelayCores]);
  note_loading_profile(signs, finding);
  finding.remedies = {"move_other_load"};
  advise_native_loader(signs, finding);
  const double left_cores = signs.or_zero(kAllowedCores) - signs.or_zero(kOthersCores);
  if (finding.remedies.size() == 1 && left_cores > 0) {
    finding.max_speedup = std::min(*finding.max_speedup, signs.or_zero(kAllowedCores) / left_cores);
  }
  return finding;
}

}  // namespace stoker::diagnose::rules
