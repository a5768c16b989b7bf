#pragma once

#include <optional>
#include <string>
#include <vector>

#include "stoker/doctor/report/job_text.h"
#include "stoker/doctor/telemetry/audience.h"
#include "stoker/doctor/telemetry/command_line.h"
#include "stoker/doctor/telemetry/try_event.h"

namespace stoker::report {

struct TryResult {
  telemetry::CommandText command;
  std::optional<telemetry::TryTable> table;
  std::optional<telemetry::TryNote> stop;  // Why there is no table, or why it is not whole.

  bool is_measured() const { return table && !table->rows.empty() && table->rows.front().rate; }
};

// One table, and then the command to run.
std::string try_text(const TryResult& result, const TextStyle& style, telemetry::Audience audience);
std::string try_json(const TryResult& result, Language language);

// Lines for before the script starts, and for when the measuring begins.
std::string try_start_notice(Language language);
std::string try_measuring_notice(const telemetry::TryLoader& loader, double seconds, Language language);

// One line, with no line break, that can be drawn over the one before.
std::string try_progress(const std::vector<std::string>& options, double spent_seconds, double seconds,
                         const TextStyle& style);

// Its options, or "as it is".
std::string setting_name(const std::vector<std::string>& options, Language language);

}  // namespace stoker::report
