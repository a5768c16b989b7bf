#include "stoker/doctor/diagnose/free_cards.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace stoker::diagnose {
namespace {

constexpr double kDefaultFreeShare = 0.25;
// A reading that is unknown ranks a card behind those known to be free, and ahead of those known to be taken.
constexpr double kUnknownShare = 0.5;

std::optional<double> free_share(const gpu::Card& card) {
  if (!card.memory_free_bytes || card.memory_total_bytes.value_or(0) == 0) return std::nullopt;
  return static_cast<double>(*card.memory_free_bytes) / static_cast<double>(*card.memory_total_bytes);
}

// The share of the card that a new job would get, in tenths, so that among about equally free cards the larger wins.
long freeness(const telemetry::CardWindow& card) {
  return std::lround(10 * free_share(card.card).value_or(kUnknownShare) *
                     (1 - card.busy_share.value_or(kUnknownShare)));
}

bool refuses_contexts(const telemetry::CardWindow& window) {
  const gpu::Card& card = window.card;
  if (card.most_contexts != 1) return card.most_contexts == 0;
  // In a container the driver may list none of the holders.
  return window.unattributed || (card.processes && !std::ranges::all_of(*card.processes, &gpu::Process::graphics_only));
}

}  // namespace

std::optional<Unfit> why_unfit(const telemetry::CardWindow& card, const CardNeeds& needs) {
  const auto is_vital = [](const gpu::Gap& gap) {
    return gap.topic == gpu::Topic::kAll ||
           (gap.topic == gpu::Topic::kMemory && gap.obstacle != gpu::Obstacle::kNotSupported);
  };
  if (card.card.uuid.empty() || std::ranges::any_of(card.card.gaps, is_vital)) return Unfit::kNotAnswering;
  if (card.card.mig) return Unfit::kMig;
  if (refuses_contexts(card)) return Unfit::kRefusesContexts;
  const bool has_room = needs.memory_bytes ? card.card.memory_free_bytes.value_or(0) >= *needs.memory_bytes
                                           : free_share(card.card).value_or(kUnknownShare) >= kDefaultFreeShare;
  if (!has_room) return Unfit::kTooLittleMemory;
  if (card.busy_share.value_or(1) > needs.most_busy_share) return Unfit::kTooBusy;
  return std::nullopt;
}

std::vector<const telemetry::CardWindow*> rank_free_cards(const std::vector<telemetry::CardWindow>& cards,
                                                          const CardNeeds& needs) {
  std::vector<const telemetry::CardWindow*> fitting;
  for (const telemetry::CardWindow& card : cards) {
    if (!why_unfit(card, needs)) fitting.push_back(&card);
  }
  std::ranges::stable_sort(fitting, std::greater(), [](const telemetry::CardWindow* card) {
    return std::tuple(freeness(*card), card->card.memory_free_bytes, -card->busy_share.value_or(kUnknownShare));
  });
  return fitting;
}

}  // namespace stoker::diagnose
