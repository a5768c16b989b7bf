#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

std::optional<Finding> slow_preprocessing(const Signs& signs) {
  const bool cores_are_spent = signs.cpu == CpuSupply::kSpent || signs.cpu == CpuSupply::kOversubscribed;
  if (signs.bottleneck != Bottleneck::kCpu || !cores_are_spent) return std::nullopt;
  Finding finding = input_finding(signs, Cause::kSlowPreprocessing);
  note_loading_profile(signs, finding);
  advise_native_loader(signs, finding);
  finding.remedies.emplace_back("prepare_ahead");
  if (!signs.probed) finding.also_possible.push_back(Cause::kSlowCollate);
  return finding;
}

}  // namespace stoker::diagnose::rules
