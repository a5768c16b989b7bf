#include "stoker/diagnose/evidence.h"
#include "stoker/diagnose/rules.h"

namespace stoker::diagnose::rules {

using enum telemetry::Reading;

std::optional<Finding> cpu_contended(const Signs& signs) {
  if (signs.cpu != CpuSupply::kContended) return std::nullopt;
  Finding finding = input_finding(signs, Cause::kCpuContended);
  finding.note("others_cores", signs.usage[kOthersCores]).note("queued_threads", signs.usage[kDelayCores]);
  finding.remedies = {"move_other_load"};
  advise_native_loader(signs, finding);
  return finding;
}

}  // namespace stoker::diagnose::rules
