#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "stoker/doctor/telemetry/window.h"

namespace stoker::diagnose {

struct CardNeeds {
  std::optional<std::uint64_t> memory_bytes;  // by default, a quarter of the card
  double most_busy_share = 1;
};

enum class Unfit : std::uint8_t { kNotAnswering, kMig, kRefusesContexts, kTooLittleMemory, kTooBusy };

// Nothing if a new job could take this card.
std::optional<Unfit> why_unfit(const telemetry::CardWindow& card, const CardNeeds& needs);

// The cards that a new job could take, freest first.
std::vector<const telemetry::CardWindow*> rank_free_cards(const std::vector<telemetry::CardWindow>& cards,
                                                          const CardNeeds& needs);

}  // namespace stoker::diagnose
