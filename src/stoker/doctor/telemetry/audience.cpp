#include "stoker/doctor/telemetry/audience.h"

namespace stoker::telemetry {

void reveal(Window& window, Audience audience) {
  const bool is_terminal = audience == Audience::kTerminal;
  for (JobWindow& each : window.jobs) {
    Job& job = each.job;
    const OwnCommand& own = job.own_command;
    if (is_terminal ? own.is_exact : audience == Audience::kLog && own.suits_log) job.line_to_paste = own.line;
    if (is_terminal && !own.line.empty()) job.command = own.line;
  }
  for (CardWindow& card : window.cards) {
    for (Holder& holder : card.holders) {
      if (is_terminal && !holder.own_command.empty()) holder.command = holder.own_command;
    }
  }
}

}  // namespace stoker::telemetry
