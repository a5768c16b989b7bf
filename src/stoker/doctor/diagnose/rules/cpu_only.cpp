#include <algorithm>

#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

using enum telemetry::Reading;

std::optional<Finding> cpu_only(const Signs& signs) {
  // Nearly all of a step on the CPU is lost, against one on a GPU. It outranks any wait for data.
  constexpr double kLostShare = 0.99;
  const auto& cards = signs.window.cards;
  if (cards.empty() || !signs.long_enough || signs.job.job.orphaned) return std::nullopt;
  // The driver's lists prove absence only if they are complete and their pids are ours.
  const bool lists_are_whole = std::ranges::all_of(
      cards, [&](const telemetry::CardWindow& card) { return card.card.processes && !card.unattributed; });
  std::optional<bool> uses_gpu;
  if (signs.probed) {
    for (const auto& [rank, state] : signs.job.probe->ranks) uses_gpu = std::max(uses_gpu, state.uses_gpu);
  }
  const auto opened = [&](bool value) {
    return std::ranges::count(signs.job.processes, value, &telemetry::ProcessView::has_gpu_open) > 0;
  };
  // Asking whether CUDA is available opens the device too.
  const bool stays_away = opened(true) ? uses_gpu == false : opened(false);
  const bool holds_nothing = signs.job.job.cards.empty() && (lists_are_whole || stays_away);
  // A bare context, with no kernel ever run.
  constexpr double kBareContextBytes = 600 << 20;
  const auto held_bytes = gpu_memory_bytes(signs);
  const bool never_works = signs.gpu_share == 0.0 && held_bytes && *held_bytes < kBareContextBytes &&
                           signs.usage.seconds >= kIdleSeconds / 2;
  if (uses_gpu == true || !(holds_nothing || never_works)) return std::nullopt;

  // A loop that only reads its data, as a loader's benchmark does, has no use for a GPU.
  const telemetry::LoopTimes loop = signs.usage.loop();
  const bool computes = signs.probed
                            ? loop.step_seconds >= kNotableShare * loop.total_seconds()
                            : signs.or_zero(kWorkerRunShare) > 0.001 && signs.or_zero(kTrainerCores) >= 0.5 &&
                                  std::ranges::any_of(signs.job.processes, &telemetry::ProcessView::named_worker);
  if (!computes) return std::nullopt;
  Finding finding{.cause = Cause::kCpuOnly, .lost_share = kLostShare, .remedies = {"use_gpu"}};
  return finding.note("gpus", cards.size()).note("trainer_cores", signs.usage[kTrainerCores]);
}

}  // namespace stoker::diagnose::rules
