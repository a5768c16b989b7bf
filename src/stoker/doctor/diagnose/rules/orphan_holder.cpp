#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

std::optional<Finding> orphan_holder(const Signs& signs) {
  const telemetry::Job& job = signs.job.job;
  if (!job.orphaned || job.cards.empty()) return std::nullopt;
  double bytes = 0;
  for (const telemetry::CardHold& hold : job.cards) {
    const telemetry::CardWindow* card = signs.window.find_card(hold.uuid);
    if (card != nullptr && card->unattributed) bytes += static_cast<double>(card->unattributed->bytes);
  }
  Finding finding{
      .cause = Cause::kOrphanHolder, .urgency = Urgency::kStopped, .lost_share = 1, .remedies = {"end_orphans"}};
  return finding.note("unattributed_bytes", bytes).note("pids", join_pids(job.workers)).note("user", job.user);
}

}  // namespace stoker::diagnose::rules
