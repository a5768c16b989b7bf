#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "stoker/doctor/telemetry/sample.h"
#include "stoker/doctor/telemetry/try_event.h"

// Keys are the members' names. Unknown keys are ignored and missing ones take their defaults, so members may be added
// without a new version; they may never be renamed.
namespace stoker::telemetry {

// One line, without the members that have their default value.
std::string sample_to_json(const Sample& sample);

// Each gives nothing for text that is not of the right shape, or is larger than any machine or job makes it.
std::optional<Sample> sample_from_json(std::string_view text);
std::optional<ProbeEvent> probe_event_from_json(std::string_view text);
std::optional<TryEvent> try_event_from_json(std::string_view text);

}  // namespace stoker::telemetry
