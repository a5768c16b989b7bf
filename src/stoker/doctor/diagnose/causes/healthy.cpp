#include <algorithm>

#include "stoker/doctor/diagnose/causes.h"
#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/host_memory.h"

namespace stoker::diagnose {
namespace {

using enum telemetry::Reading;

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

std::optional<Finding> find(const Signs& signs) {
  if (!signs.long_enough || signs.bottleneck != Bottleneck::kNone || signs.job.job.orphaned) return std::nullopt;
  if (has_vanished(signs) || may_use_unread_gpu(signs)) return std::nullopt;
  Finding finding;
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
  note_batch_rate(signs, finding);
  // It will not run out soon, but on a longer job or a smaller machine it may.
  const auto [trainer, workers, copied] = memory_growth(signs);
  if (const auto growth = trainer ? trainer : workers ? workers : copied)
    finding.note("growth_bytes_per_second", growth->per_second);
  if (copied && !trainer && !workers) note_large_list(signs, finding);
  return finding;
}

}  // namespace

const Cause kHealthy{
    .id = "healthy",
    .condition = Condition::kWorking,
    .find = find,
    .summaries =
        {
            {"", "The GPU is busy {gpu_busy_share} of the time, and steps advance.",
             "GPU 有 {gpu_busy_share} 的时间在工作，训练正常推进。"},
            {"fed", "The loop is kept fed: it waited for data {input_wait_share} of the time.",
             "数据供应充足：训练循环只有 {input_wait_share} 的时间在等数据。"},
            {"pauses",
             "The GPU is kept fed, and is busy {gpu_busy_share} of the time; the rest is short pauses, such as for "
             "validation or saving.",
             "数据供应充足，GPU 有 {gpu_busy_share} 的时间在工作；其余是验证、保存之类的短暂停顿。"},
            {"warmed_up",
             "The loop waited for data at first, as when a cache fills, and only {input_wait_share} of the time since.",
             "训练循环起初在等数据（例如缓存正在填充），此后只有 {input_wait_share} 的时间在等。"},
        },
};

}  // namespace stoker::diagnose
