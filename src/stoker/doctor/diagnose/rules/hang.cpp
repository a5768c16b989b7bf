#include <algorithm>

#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

using enum telemetry::Reading;

namespace {

// An idle PyTorch worker wakes every five seconds, to see that its parent lives.
constexpr double kStuckWorkerSeconds = 7;
// A step may pause this long to save or to upload, with nothing to show for it.
constexpr double kStalledStepSeconds = 60;

bool is_asleep(const telemetry::Usage& recent) {
  return recent[kCores] && *recent[kCores] < kAsleepCores && recent[kGpuShare].value_or(0) == 0 &&
         recent[kTrainerBlockedShare].value_or(0) < kNotableShare;
}

// A kernel that waits for other ranks reads as 100% busy, but touches no memory.
bool spins_in_collective(const telemetry::Usage& recent) {
  const auto idle_or_spinning = [](const auto& card) { return card.second.memory_traffic_share.value() == 0.0; };
  const auto busy = [](const auto& card) { return card.second.busy_share.value() >= 0.95; };
  return std::ranges::any_of(recent.cards, busy) && std::ranges::all_of(recent.cards, idle_or_spinning) &&
         recent[kWorkerCores].value_or(0) < kAsleepCores && recent[kDiskWriteBytesPerSecond].value_or(0) == 0;
}

std::optional<Finding> seen_by_probe(const Signs& signs, Finding finding) {
  const telemetry::ProbeSummary& probe = *signs.job.probe;
  const telemetry::Usage recent = last_seconds(signs.job, kIdleSeconds - 2);
  const bool spins = spins_in_collective(recent);
  for (const auto& [rank, state] : probe.ranks) {
    const bool waits = state.phase == "wait";
    // Between cells, and after a loop was left, a notebook's silence means nothing.
    if (!waits && (state.phase != "step" || signs.job.job.notebook)) continue;
    const double patience =
        std::max(waits || spins ? kIdleSeconds : kStalledStepSeconds, 5 * state.longest_step_seconds);
    if (state.phase_seconds < patience || !(spins || is_asleep(recent))) continue;
    finding.form = waits ? "loader" : spins ? "collective" : "";
    finding.remedies = {waits ? "spawn_workers" : spins ? "even_ranks" : "dump_stacks"};
    finding.note("stalled_seconds", state.phase_seconds).note("step_place", state.place);
    return finding.note("loading_place", waits ? probe.fetch_place : "");
  }
  return std::nullopt;
}

}  // namespace

std::optional<Finding> hang(const Signs& signs) {
  const telemetry::JobWindow& job = signs.job;
  const bool suspended = std::ranges::count(job.processes, 'T', &telemetry::ProcessView::state) > 0;
  if (suspended || job.job.orphaned || (job.exit && !job.exit->failed())) return std::nullopt;
  Finding finding{.cause = Cause::kHang, .urgency = Urgency::kStopped, .lost_share = 1};
  if (job.probe && job.probe->crash && job.probe->crash->lost_batch) {
    // Its cause is known, and no deadlock.
    if (shm_exhausted(signs) || fd_exhausted(signs)) return std::nullopt;
    finding.note("error", job.probe->crash->message);
  }
  if (job.probe && (signs.probed || !job.probe->loaders.empty())) return seen_by_probe(signs, finding);

  const telemetry::Usage recent = last_seconds(job, kIdleSeconds);
  if (job.job.notebook || recent.seconds < kStuckWorkerSeconds) return std::nullopt;
  finding.note("stalled_seconds", recent.seconds);
  // A tiny model that fits in the cache touches no memory either, so it takes ranks that can wait for each other.
  if (signs.ranks > 1 && spins_in_collective(recent)) {
    finding.form = "collective";
    finding.remedies = {"even_ranks", "dump_stacks"};
    return finding;
  }
  std::vector<int> stuck;
  for (const telemetry::ProcessView& process : job.processes) {
    if (process.named_worker && process.state != 'Z' && process.still_seconds >= kStuckWorkerSeconds)
      stuck.push_back(process.pid);
  }
  if (stuck.empty() || !is_asleep(last_seconds(job, kStuckWorkerSeconds))) return std::nullopt;
  finding.form = "loader";
  finding.remedies = {"spawn_workers", "dump_stacks"};
  return finding.note("pids", join_pids(stuck));
}

}  // namespace stoker::diagnose::rules
