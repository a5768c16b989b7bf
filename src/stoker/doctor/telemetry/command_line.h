#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/doctor/telemetry/sample.h"

namespace stoker::telemetry {

struct CommandText {
  std::string masked;     // For files, pages and other users.
  bool is_exact = false;  // `masked` hides nothing, and a shell would make the same words of it.
  OwnCommand own;
};

using PathTest = std::function<bool(const std::string&)>;

// Quotes the words for a shell. The masked text keeps what is known to be no secret: the program, the script, flag
// names, numbers, booleans and paths that exist. `is_whole` is false if the words may not be all that was typed.
CommandText describe_command(const std::vector<std::string>& words, bool is_whole, const PathTest& exists);

// The words of a line that describe_command() has quoted.
std::vector<std::string> unquote_command(std::string_view line);

}  // namespace stoker::telemetry
