#include <algorithm>

#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

std::optional<Finding> gpu_shared(const Signs& signs) {
  for (const telemetry::CardHold* hold : signs.cards) {
    const auto usage = signs.usage.cards.find(hold->uuid);
    // On a card with time to spare, neither job holds the other up much.
    if (usage == signs.usage.cards.end() || signs.card_share(*hold) < kBusyGpuShare) continue;
    const double own = usage->second.own_share.value().value_or(0);
    const double others = signs.others_share(*hold);
    if (own == 0 || others == 0) continue;
    // The other job costs nothing while this one waits for data.
    Finding finding = costing(Cause::kGpuShared, (1 - signs.lost_share) * others / std::max(1.0, own + others));
    finding.note("gpu", hold->index).note("others_gpu_share", others).note("own_gpu_share", own);
    finding.note("other_holders", other_holders(signs)).remedies = {"free_card"};
    return finding;
  }
  return std::nullopt;
}

}  // namespace stoker::diagnose::rules
