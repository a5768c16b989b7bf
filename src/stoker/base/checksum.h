#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace stoker {

// XXH3, 64 bits, with no seed. Stored formats hold its values, so they must never change.
std::uint64_t checksum(std::span<const std::uint8_t> bytes);
std::uint64_t checksum(std::string_view bytes);

}  // namespace stoker
