#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/doctor/telemetry/command_line.h"
#include "stoker/host/proc_fs.h"

namespace stoker::telemetry {

inline constexpr std::size_t kMostCommandBytes = 4096;

// Equal for equal commands while this process lives. It is keyed, so a stored one cannot confirm a guess. Never 0.
std::uint32_t command_id(std::string_view command);

// Describes the contents of a process's `cmdline` file, with its paths looked up as that process would.
CommandText describe_title(const host::ProcFs& proc, int pid, std::string_view title);

// Describes a command that this process was given.
CommandText describe_typed(const std::vector<std::string>& words);

// For a process of a recording that was made before commands had ids, when masking went by a list of names.
void mask_again(ProcessSample& process);

}  // namespace stoker::telemetry
