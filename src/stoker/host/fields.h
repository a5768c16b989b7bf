#pragma once

// Pieces for parsing the text files of /proc and /sys. None throws: bad text gives an empty result.

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace stoker::host {

// The non-empty pieces between any of the separators.
std::vector<std::string_view> split(std::string_view text, std::string_view separators = " \t\n");

// The integer that `text` starts with.
template <typename Integer = std::int64_t>
std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
  Integer value{};
  if (std::from_chars(text.data(), text.data() + text.size(), value, base).ec != std::errc()) return std::nullopt;
  return value;
}

// The rest of the line that starts with `key` and a blank, without its leading blanks.
std::optional<std::string_view> find_field(std::string_view text, std::string_view key);

std::optional<std::int64_t> find_integer(std::string_view text, std::string_view key);

// For lines such as "Pss:  120 kB".
std::optional<std::int64_t> find_kilobytes_as_bytes(std::string_view text, std::string_view key);

// "0-2,8" gives {0, 1, 2, 8}.
std::vector<int> parse_cpu_list(std::string_view text);

}  // namespace stoker::host
