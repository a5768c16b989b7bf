#pragma once

#include <string>
#include <vector>

#include "stoker/doctor/report/language.h"
#include "stoker/doctor/telemetry/window.h"

// What became of `run --fix`'s options for each loader, worded and printable.
namespace stoker::report {

std::string setting_note(const telemetry::LoaderFacts& loader, const telemetry::SettingOutcome& setting,
                         Language language);

// A line for each option that was refused, to be printed while the job runs.
std::string refusal_notices(const telemetry::LoaderFacts& loader, Language language);

// A line for each value of --exempt that named none of the job's loaders.
std::string unused_exemption_notices(const std::vector<std::string>& exemptions, const telemetry::Window& window,
                                     Language language);

}  // namespace stoker::report
