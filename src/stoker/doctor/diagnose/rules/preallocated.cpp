#include <algorithm>

#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

std::optional<Finding> preallocated(const Signs& signs) {
  // JAX takes 75% of a card at once, and TensorFlow nearly all.
  constexpr double kReservedShare = 0.72;
  const auto& frameworks = signs.job.job.frameworks;
  const bool jax = std::ranges::count(frameworks, "jax") > 0;
  if (!jax && std::ranges::count(frameworks, "tensorflow") == 0) return std::nullopt;
  std::optional<double> peak_bytes;
  if (signs.job.probe) {
    for (const auto& [rank, state] : signs.job.probe->ranks) {
      if (state.device_memory)
        peak_bytes = std::max<std::optional<double>>(peak_bytes, state.device_memory->peak_allocated_bytes);
    }
  }
  for (const telemetry::CardHold& hold : signs.job.job.cards) {
    const telemetry::CardWindow* card = signs.window.find_card(hold.uuid);
    if (card == nullptr || !card->card.memory_total_bytes || !hold.largest_process_bytes) continue;
    const auto held = static_cast<double>(*hold.largest_process_bytes);
    if (held < kReservedShare * static_cast<double>(*card->card.memory_total_bytes)) continue;
    // From outside a reservation looks like need, so only a card that is hardly used counts.
    const auto busy_share = signs.card_share(hold);
    if (peak_bytes ? *peak_bytes > held / 2 : !busy_share || *busy_share > kNotableShare) continue;
    Finding finding{.cause = Cause::kPreallocated, .remedies = {jax ? "jax_on_demand" : "tensorflow_on_demand"}};
    return finding.note("gpu", hold.index).note("gpu_memory_bytes", held).note("peak_allocated_bytes", peak_bytes);
  }
  return std::nullopt;
}

}  // namespace stoker::diagnose::rules
