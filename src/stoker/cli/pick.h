#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace stoker::cli {

struct PickOptions {
  int count = 1;
  std::optional<std::uint64_t> memory_bytes;
  int most_util_percent = 100;
  bool wait = false;
  bool by_number = false;
  std::vector<std::string> command;
};

// Becomes the command, if there is one and it can be started. Throws Error if no card fits.
int pick(const PickOptions& options);

}  // namespace stoker::cli
