#include <algorithm>
#include <cmath>

#include "stoker/doctor/diagnose/bottleneck.h"
#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

using enum telemetry::Reading;

std::optional<Finding> too_many_workers(const Signs& signs) {
  if (!signs.short_of_cpu || !is_oversubscribed(signs)) return std::nullopt;
  Finding finding = input_finding(signs, Cause::kTooManyWorkers);
  const double runnable = signs.or_zero(kCores) + signs.or_zero(kDelayCores);
  finding.note("runnable_threads", std::round(runnable));
  finding.settings.push_back(
      {"proposed_workers", std::max(1.0, std::floor(signs.or_zero(kAllowedCores) / signs.ranks))});
  // More threads want a core than there are processes: libraries have started pools in each.
  const bool pools = runnable > 1.5 * (signs.workers + signs.ranks);
  finding.remedies = {pools ? "one_thread_each" : "fewer_workers"};
  advise_workers_option(signs, finding);
  if (pools) finding.form = "threads";
  // Only the cost of switching is won back, and nothing here measures that.
  finding.max_speedup.reset();
  return finding;
}

}  // namespace stoker::diagnose::rules
