#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace stoker::telemetry {

// Replaces with "***" the values of settings whose names suggest a secret, passwords in URLs, and well-known kinds of
// token. For commands and error messages, which end up in reports and recordings that people share.
std::string mask_secrets(std::string_view text);

// The command as a shell would take it, with its secrets masked.
std::string masked_command(const std::vector<std::string>& words);

}  // namespace stoker::telemetry
