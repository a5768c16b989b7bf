#include <algorithm>
#include <cmath>

#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

using enum telemetry::Reading;

std::optional<Finding> cpu_limited(const Signs& signs) {
  if (signs.cpu != CpuSupply::kLimited) return std::nullopt;
  Finding finding = input_finding(signs, Cause::kCpuLimited);
  const bool by_quota = signs.usage[kQuotaCores] || signs.or_zero(kThrottledShare) > 0;
  finding.form = by_quota ? "quota" : "";
  finding.note("machine_cores", signs.usage[kMachineCores])
      .note("forbidden_idle_cores", signs.usage[kIdleForbiddenCores]);
  if (by_quota) finding.note("throttled_share", signs.usage[kThrottledShare]);
  note_loading_profile(signs, finding);
  const double allowed = signs.or_zero(kAllowedCores);
  const double possible = allowed + signs.or_zero(kIdleForbiddenCores);
  const double gain_by_cores = std::min(*finding.max_speedup, possible / allowed);
  finding.settings.push_back({"proposed_cores", std::ceil(allowed * gain_by_cores)});
  finding.remedies = {!signs.job.job.slurm_job.empty() ? "ask_slurm_for_cores"
                      : by_quota                       ? "raise_quota"
                                                       : "widen_mask"};
  advise_native_loader(signs, finding);
  // The native loader also does less work.
  if (finding.remedies.size() == 1) finding.max_speedup = gain_by_cores;
  return finding;
}

}  // namespace stoker::diagnose::rules
