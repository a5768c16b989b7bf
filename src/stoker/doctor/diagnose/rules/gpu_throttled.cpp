#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

std::optional<Finding> gpu_throttled(const Signs& signs) {
  // Cards seldom hold their highest boost clock under load, even when cool.
  constexpr double kLoweredClockShare = 0.8;
  for (const telemetry::CardHold* hold : signs.cards) {
    const auto usage = signs.usage.cards.find(hold->uuid);
    if (usage == signs.usage.cards.end() || usage->second.slowdown_share.value() < 0.5) continue;
    const double clock_share = usage->second.clock_share.value().value_or(1);
    if (clock_share > kLoweredClockShare) continue;
    Finding finding = costing(Cause::kGpuThrottled, (1 - clock_share) * signs.card_share(*hold).value_or(1));
    finding.note("gpu", hold->index).note("clock_share", clock_share).remedies = {"cool_card"};
    if (const auto* card = signs.window.find_card(hold->uuid))
      finding.note("temperature_celsius", card->card.temperature_celsius);
    return finding;
  }
  return std::nullopt;
}

}  // namespace stoker::diagnose::rules
