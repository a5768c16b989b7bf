#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Text for terminals. All of it is UTF-8, whatever the locale.
namespace stoker {

// Removes the first character from `text`, which must not be empty. A byte that is not valid UTF-8 gives U+FFFD.
char32_t take_character(std::string_view& text);

// Other people's text made harmless: valid UTF-8 on one line. Line breaks and tabs become spaces; control characters,
// direction overrides and invalid bytes become '?'.
std::string printable(std::string_view text);

// The columns that printable text takes: two for a Chinese character, none for a combining mark.
int display_width(std::string_view text);

// `text`, cut to end in `ellipsis` if it is wider than `columns`.
std::string truncate_width(std::string_view text, int columns, std::string_view ellipsis = "…");

// `text`, cut or padded with spaces to exactly `columns`.
std::string fit_width(std::string_view text, int columns, std::string_view ellipsis = "…");

// Lines no wider than `columns`, broken at spaces where there are any.
std::vector<std::string> wrap_text(std::string_view text, int columns);

// "512 B", "1.5 KiB", "22.4 GiB", "640 MiB".
std::string format_bytes(std::uint64_t bytes);

// Reads "1024", "8GiB", "1.5 G" (all powers of 1024) or "8GB" (of 1000), in either case.
std::optional<std::uint64_t> parse_bytes(std::string_view text);

}  // namespace stoker
