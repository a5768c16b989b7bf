#include <algorithm>

#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

std::optional<Finding> slow_link(const Signs& signs) {
  // Half the lanes, or one generation less, is often by design and seldom felt.
  constexpr double kDegradedShare = 0.3;
  for (const telemetry::CardHold* hold : signs.cards) {
    const auto usage = signs.usage.cards.find(hold->uuid);
    const telemetry::CardWindow* window = signs.window.find_card(hold->uuid);
    if (usage == signs.usage.cards.end() || window == nullptr) continue;
    const auto link_share = usage->second.link_share.value();
    const double idle_share = 1 - signs.card_share(*hold).value_or(1) - signs.input_wait_share.value_or(0);
    if (!link_share || *link_share > kDegradedShare) continue;
    // Copies are not kernels, so they show as idle time. The link can cost no more than that.
    Finding finding = costing(Cause::kSlowLink, std::max(0.0, idle_share));
    const gpu::Card& card = window->card;
    finding.note("gpu", hold->index)
        .note("link_share", link_share)
        .note("link_generation", card.link_generation)
        .note("link_width", card.link_width)
        .remedies = {"reseat_card"};
    return finding;
  }
  return std::nullopt;
}

}  // namespace stoker::diagnose::rules
