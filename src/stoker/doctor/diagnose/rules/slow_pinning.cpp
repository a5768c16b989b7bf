#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

std::optional<Finding> slow_pinning(const Signs& signs) {
  if (signs.bottleneck != Bottleneck::kPinning) return std::nullopt;
  Finding finding = input_finding(signs, Cause::kSlowPinning);
  finding.note("pin_thread_share", signs.usage[telemetry::Reading::kPinThreadShare]);
  if (signs.loader != nullptr) finding.note("batch_bytes", signs.loader->batch_bytes);
  if (!signs.probed) finding.also_possible.push_back(Cause::kSlowCollate);
  finding.remedies = {"fewer_bytes"};
  // Whatever the dataset calls: with blocks that are used again, that thread no longer faults in every page.
  if (could_be_fixed(signs)) finding.remedies.emplace_back("native_loader");
  return finding;
}

}  // namespace stoker::diagnose::rules
