#include <algorithm>

#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

std::optional<Finding> stray_context(const Signs& signs) {
  const auto& holds = signs.job.job.cards;
  if (holds.size() < 2 || signs.job.job.trainers.size() < 2) return std::nullopt;
  const auto bytes_on = [&](const telemetry::CardHold& hold, int pid) -> double {
    const telemetry::CardWindow* card = signs.window.find_card(hold.uuid);
    if (card == nullptr) return 0;
    const auto holder = std::ranges::find(card->holders, pid, &telemetry::Holder::pid);
    return holder == card->holders.end() ? 0 : static_cast<double>(holder->memory_bytes.value_or(0));
  };
  for (const telemetry::CardHold& hold : holds) {
    // Ranks that hold much more on another card, where their work is.
    std::vector<int> strays;
    double stray_bytes = 0;
    for (const int pid : hold.pids) {
      const double here = bytes_on(hold, pid);
      if (here == 0 || std::ranges::none_of(holds, [&](const auto& other) { return bytes_on(other, pid) > 2 * here; }))
        continue;
      strays.push_back(pid);
      stray_bytes += here;
    }
    if (strays.size() + 1 < signs.job.job.trainers.size()) continue;
    Finding finding{.cause = Cause::kStrayContext, .remedies = {"set_device_first"}};
    return finding.note("gpu", hold.index).note("stray_bytes", stray_bytes).note("pids", join_pids(strays));
  }
  return std::nullopt;
}

}  // namespace stoker::diagnose::rules
