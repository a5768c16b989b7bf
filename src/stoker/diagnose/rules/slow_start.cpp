#include "stoker/diagnose/evidence.h"
#include "stoker/diagnose/rules.h"

namespace stoker::diagnose::rules {

using enum telemetry::Reading;

namespace {

constexpr double kSlowSeconds = 30;

// Listing and opening files is spent blocked or in the kernel, unlike building or compiling a model.
bool is_spent_on_files(const telemetry::Usage& usage) {
  constexpr double kFileShare = 0.3;
  constexpr double kWritingBytesPerSecond = 1 << 20;
  return usage[kTrainerBlockedShare].value_or(0) + usage[kTrainerSystemCores].value_or(0) >= kFileShare &&
         usage[kDiskWriteBytesPerSecond].value_or(0) < kWritingBytesPerSecond;
}

}  // namespace

std::optional<Finding> slow_start(const Signs& signs) {
  const telemetry::JobWindow& job = signs.job;
  const bool started = job.probe && job.probe->startup_seconds;
  const double seconds = started ? *job.probe->startup_seconds : job.age_seconds;
  const telemetry::Usage usage = started ? sum(std::span(job.timeline).first(job.first_interval)) : job.usage;
  if (seconds < kSlowSeconds || seconds < kNotableShare * job.age_seconds || !is_spent_on_files(usage))
    return std::nullopt;
  if (!started) {
    // Nothing may suggest that steps have begun. A job that trains on the CPU keeps several cores in user time.
    const bool may_train = usage[kGpuShare] > 0.0 || usage[kWorkers] > 0.0 || usage[kCores] > 1.1;
    const bool wants_gpu = !signs.window.cards.empty() || job.probe;
    if (may_train || !wants_gpu || job.job.orphaned || (signs.window.scope.launched && !job.probe) ||
        (job.exit && !job.exit->failed()))
      return std::nullopt;
  }
  Finding finding = started ? costing(Cause::kSlowStart, seconds / job.age_seconds)
                            : Finding{.cause = Cause::kSlowStart, .form = "still", .lost_share = 1};
  finding.note("startup_seconds", seconds)
      .note("blocked_share", usage[kTrainerBlockedShare])
      .note("system_cores", usage[kTrainerSystemCores]);
  if (job.probe) finding.note("startup_place", largest(job.probe->profile.startup_lines));
  finding.remedies = {"save_index"};
  return finding;
}

}  // namespace stoker::diagnose::rules
