#pragma once

#include <string>
#include <string_view>

#include "stoker/doctor/telemetry/probe_event.h"

namespace stoker::telemetry {

// An exception's text can quote a command, a URL or a variable. This keeps the phrases of the errors that Stoker
// explains, with the numbers that follow them, and puts "***" for the rest. Doing it twice changes nothing.
std::string mask_error(std::string_view text);

// Masks the text of the event's crash and of its fault.
void mask_errors(ProbeEvent& event);

}  // namespace stoker::telemetry
