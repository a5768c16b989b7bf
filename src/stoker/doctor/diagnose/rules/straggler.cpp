#include <algorithm>

#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

namespace {

// Ranks differ by a few points from their data alone.
constexpr double kNotableGap = 0.2;

}  // namespace

std::optional<Finding> straggler(const Signs& signs) {
  if (signs.ranks < 2 || !signs.long_enough) return std::nullopt;
  std::optional<Finding> finding;
  // The others wait in a collective, which reads as work: the late rank's card is the least busy.
  const auto card_share = [&](const telemetry::CardHold* card) { return signs.card_share(*card).value_or(1); };
  if (signs.cards.size() >= 2 && signs.gpu_share >= 1 - kNotableShare) {
    const telemetry::CardHold* least = *std::ranges::min_element(signs.cards, {}, card_share);
    const auto lags = [&](const telemetry::Usage& part) {
      const auto card = part.cards.find(least->uuid);
      return card != part.cards.end() && card->second.busy_share.value() < *signs.gpu_share - kNotableGap / 2;
    };
    // The first rank alone saves checkpoints, and often validates.
    const auto slices = slice(signs.intervals, 5);
    const double gap = *signs.gpu_share - card_share(least);
    if (gap >= kNotableGap && card_share(least) > 0 && std::ranges::count_if(slices, lags) + 1 >= std::ssize(slices)) {
      finding = costing(Cause::kStraggler, gap);
      finding->note("gpu", least->index).note("gpu_busy_share", card_share(least)).note("pids", join_pids(least->pids));
    }
  }
  if (signs.probed) {
    const auto waited = [](const auto& rank) { return wait_share(rank.second); };
    const auto [best, worst] = std::ranges::minmax_element(signs.usage.ranks, {}, waited);
    const double worst_share = std::min(waited(*worst), signs.input_wait_share.value_or(1));
    if (worst_share - waited(*best) >= kNotableGap && waited(*best) < kNotableShare) {
      if (!finding) finding = costing(Cause::kStraggler, worst_share);
      finding->note("rank", worst->first).note("input_wait_share", worst_share);
    }
  }
  if (!finding) return std::nullopt;
  // It comes before the late rank's own cause, which costs the same time.
  finding->lost_share = std::max(finding->lost_share, signs.input_wait_share.value_or(0));
  finding->remedies = {"examine_rank"};
  return finding;
}

}  // namespace stoker::diagnose::rules
