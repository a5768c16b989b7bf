#pragma once

// docs/reference/commands.md lists these for each command.
namespace stoker::cli {

inline constexpr int kErrorStatus = 1;
inline constexpr int kUsageStatus = 2;
inline constexpr int kRefusedStatus = 125;  // As `env` and `timeout` give it for a fault of their own.
// As a shell gives them for a command that it cannot start.
inline constexpr int kCannotExecuteStatus = 126;
inline constexpr int kNotFoundStatus = 127;

}  // namespace stoker::cli
