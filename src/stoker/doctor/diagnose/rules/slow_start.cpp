#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

using enum telemetry::Reading;

std::optional<Finding> slow_start(const Signs& signs) {
  // Listing and opening files is spent blocked or in the kernel, unlike building or compiling a model.
  constexpr double kFileShare = 0.3;
  constexpr double kWritingBytesPerSecond = 1 << 20;
  const telemetry::JobWindow& job = signs.job;
  const auto startup = slow_startup(signs);
  if (!startup) return std::nullopt;
  const telemetry::Usage& usage = startup->usage;
  const bool on_files =
      usage[kTrainerBlockedShare].value_or(0) + usage[kTrainerSystemCores].value_or(0) >= kFileShare &&
      usage[kDiskWriteBytesPerSecond].value_or(0) < kWritingBytesPerSecond;
  // With no step seen, the job may not be meant to train at all, or may be training on the CPU.
  const bool meant_to_train =
      job.probe || !job.job.cards.empty() || (!signs.window.cards.empty() && !job.job.frameworks.empty());
  const bool finished = job.exit && !job.exit->failed();
  if (!on_files || (!startup->is_over && (!meant_to_train || finished || usage[kCores] > 1.1))) return std::nullopt;

  Finding finding = startup->is_over ? costing(Cause::kSlowStart, startup->seconds / job.age_seconds)
                                     : Finding{.cause = Cause::kSlowStart, .form = "still", .lost_share = 1};
  finding.note("startup_seconds", startup->seconds)
      .note("blocked_share", usage[kTrainerBlockedShare])
      .note("system_cores", usage[kTrainerSystemCores]);
  if (job.probe) finding.note("startup_place", largest(job.probe->profile.startup_lines));
  finding.remedies = {"save_index"};
  return finding;
}

}  // namespace stoker::diagnose::rules
