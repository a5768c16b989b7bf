#include <algorithm>
#include <cmath>

#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

using enum telemetry::Reading;

namespace {

// For each rank: enough to keep up, with a quarter to spare, and no more than there are cores for.
double workers_to_propose(const Signs& signs) {
  const double now = std::round(signs.workers / signs.ranks);
  const double working_share = std::max(0.02, 1 - signs.lost_share);
  const double needed = (now > 0 ? now : signs.lost_share) / working_share;
  const double cores =
      std::round((signs.or_zero(kAllowedCores) - std::max(0.0, signs.or_zero(kOthersCores))) / signs.ranks);
  return std::max({std::min(std::ceil(1.25 * needed), cores), now + 1, 2.0});
}

}  // namespace

std::optional<Finding> too_few_workers(const Signs& signs) {
  if (signs.cpu != CpuSupply::kUnused) return std::nullopt;
  Finding finding = input_finding(signs, Cause::kTooFewWorkers);
  note_loading_profile(signs, finding);
  const double proposed = workers_to_propose(signs);
  finding.settings.push_back({"proposed_workers", proposed});
  const bool may_repeat = signs.loader != nullptr && signs.loader->may_repeat;
  if (may_repeat) finding.settings.push_back({"dataset", signs.loader->dataset});
  finding.remedies = {may_repeat ? "share_samples" : "more_workers"};
  advise_native_loader(signs, finding);
  if (signs.loader != nullptr && !signs.loader->workers) {
    finding.form = "serial";
  } else if (signs.workers < 0.5) {
    finding.form = "none";
  }
  // More workers gain no more than the cores that they add. The native loader also does less work.
  if (finding.remedies.size() == 1) {
    const double cores_at_work = signs.workers < 0.5 ? signs.lost_share * signs.ranks : signs.workers;
    finding.max_speedup = std::min(*finding.max_speedup, signs.or_zero(kAllowedCores) / cores_at_work);
  }
  advise_workers_option(signs, finding);
  return finding;
}

}  // namespace stoker::diagnose::rules
