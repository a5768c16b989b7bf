#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/growth.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

using enum telemetry::Reading;

std::optional<Finding> fd_exhausted(const Signs& signs) {
  constexpr double kAlmostFullShare = 0.9;
  // A dataset that opens its shards one by one does not get this far in a short watch.
  constexpr double kNotableFiles = 100;
  Finding finding{.cause = Cause::kFdExhausted,
                  .urgency = Urgency::kRunningOut,
                  .lost_share = 1,
                  .remedies = {"clone_kept", "more_files"}};
  const telemetry::Usage now = latest_levels(signs, 1);
  const auto open = now[kOpenFiles];
  const auto limit = now[kOpenFileLimit];
  finding.note("open_file_limit", limit);
  if (crash_mentioning(signs, {"Too many open files", "items of ancdata"})) {
    finding.form = signs.job.probe->crash->lost_batch ? "lost_batch" : "died";
    finding.urgency = Urgency::kStopped;
    return finding;
  }
  if (!open || !limit) return std::nullopt;
  finding.note("open_files", open);
  if (*open >= kAlmostFullShare * *limit) return finding;
  const auto growth = steady_growth(signs.whole_intervals(), kOpenFiles);
  if (!growth || growth->total < kNotableFiles || (*limit - *open) / growth->per_second > kRunningOutSeconds)
    return std::nullopt;
  return note_time_left(finding, (*limit - *open) / growth->per_second);
}

}  // namespace stoker::diagnose::rules
