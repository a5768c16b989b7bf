#include <algorithm>

#include "stoker/doctor/diagnose/bottleneck.h"
#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

std::optional<Finding> too_few_shards(const Signs& signs) {
  if (signs.bottleneck != Bottleneck::kShards) return std::nullopt;
  Finding finding = input_finding(signs, Cause::kTooFewShards);
  const double busy_workers = *workers_with_shards(signs) * signs.ranks;
  finding.note("busy_workers", busy_workers);
  note_loading_profile(signs, finding);
  finding.settings = {{"dataset", signs.loader->dataset}, {"proposed_shards", signs.workers}};
  finding.remedies = {"more_shards"};
  advise_native_loader(signs, finding);
  // The native loader also does less work.
  if (finding.remedies.size() == 1) finding.max_speedup = std::min(*finding.max_speedup, signs.workers / busy_workers);
  return finding;
}

}  // namespace stoker::diagnose::rules
