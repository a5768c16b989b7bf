#include <algorithm>

#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

using enum telemetry::Reading;

namespace {

// A full GPU alone proves nothing: a rank that waits for the others reads 100% too.
bool steps_advance(const Signs& signs) {
  const auto own_work = [](const auto& card) {
    return card.second.own_share.value() != 0.0 || card.second.others_share.value().value_or(0) == 0;
  };
  const auto moves_memory = [](const auto& card) { return card.second.memory_traffic_share.value() > 0.0; };
  return std::ranges::any_of(signs.usage.cards, own_work) &&
         (std::ranges::any_of(signs.usage.cards, moves_memory) || signs.or_zero(kWorkerRunShare) > 0.001 ||
          signs.gpu_share < 0.98);
}

}  // namespace

std::optional<Finding> healthy(const Signs& signs) {
  if (!signs.long_enough || signs.bottleneck != Bottleneck::kNone || signs.job.job.orphaned) return std::nullopt;
  if (has_vanished(signs) || may_use_unread_gpu(signs)) return std::nullopt;
  Finding finding{.cause = Cause::kHealthy};
  if (signs.gpu_share) {
    const bool busy_but_for_a_pause = signs.probed && !signs.gpu_stays_idle;
    if (signs.gpu_share < kBusyGpuShare && !busy_but_for_a_pause &&
        !(signs.probed && signs.gpu_share >= kBusyGpuShare - *signs.input_wait_share))
      return std::nullopt;
    if (!signs.probed && !steps_advance(signs)) return std::nullopt;
    if (signs.gpu_share < kBusyGpuShare) finding.form = "pauses";
  } else {
    const bool workers_work = signs.or_zero(kWorkerRunShare) > 0.001;
    if (!signs.input_wait_share || !(signs.probed || workers_work)) return std::nullopt;
    finding.form = "fed";
  }
  if (signs.warmed_up) finding.form = "warmed_up";
  finding.note("gpu_busy_share", signs.gpu_share).note("input_wait_share", signs.input_wait_share);
  const telemetry::LoopTimes loop = signs.usage.loop();
  if (signs.probed) finding.note("batches_per_second", loop.batches / loop.total_seconds());
  return finding;
}

}  // namespace stoker::diagnose::rules
