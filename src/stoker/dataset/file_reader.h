#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "stoker/base/scratch.h"

namespace stoker::dataset {

inline constexpr std::size_t kMaxFileBytes = std::size_t{1} << 30;

// The whole of a regular file, in `memory`; nothing if it cannot be read or is over the limit. It is read rather than
// mapped, so that a file that shrinks meanwhile gives a short result and not a bus error.
std::optional<std::span<const std::uint8_t>> read_file(const std::string& path, Scratch& memory);

}  // namespace stoker::dataset
