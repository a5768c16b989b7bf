#pragma once

#include <cstdio>
#include <functional>
#include <string_view>

namespace stoker::cli {

// Writes what the command was run for to standard output. Throws FileError.
void print_result(std::string_view text);

// For messages and summaries. Neither ever throws: a closed or full stream is no reason to stop.
void print(std::FILE* stream, std::string_view text);
void warn(std::string_view message);

// Warns of a wrong command line, and returns the exit status for it.
int usage_error(std::string_view message);

// Runs a command with the standard streams reserved. What it throws becomes a message and an exit status.
int run_reporting_errors(const std::function<int()>& command);

}  // namespace stoker::cli
