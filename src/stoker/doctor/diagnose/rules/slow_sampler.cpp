#include "stoker/doctor/diagnose/bottleneck.h"
#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

std::optional<Finding> slow_sampler(const Signs& signs) {
  if (signs.bottleneck != Bottleneck::kSampler) return std::nullopt;
  Finding finding = input_finding(signs, Cause::kSlowSampler);
  finding.note("sampler_share", sampler_part_of_wait(signs))
      .note("sampler_place", largest(signs.job.probe->profile.sampler_lines))
      .remedies = {"lighten_sampler"};
  return finding;
}

}  // namespace stoker::diagnose::rules
