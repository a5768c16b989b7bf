#include "stoker/base/text.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>

namespace stoker {
namespace {

constexpr char32_t kInvalid = 0xFFFD;

bool is_control(char32_t c) {
  const bool moves_text = (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
  return c < 0x20 || (c >= 0x7F && c < 0xA0) || moves_text;
}

int character_width(char32_t c) { return ::utf8proc_charwidth(static_cast<utf8proc_int32_t>(c)); }

// The longest start of `text` that is no wider than `columns`.
std::string_view prefix_within(std::string_view text, int columns) {
  std::string_view rest = text;
  while (!rest.empty()) {
    std::string_view after = rest;
    columns -= character_width(take_character(after));
    if (columns < 0) break;
    rest = after;
  }
  return text.substr(0, text.size() - rest.size());
}

}  // namespace

char32_t take_character(std::string_view& text) {
  utf8proc_int32_t c = 0;
  const utf8proc_ssize_t length = ::utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                                     static_cast<utf8proc_ssize_t>(text.size()), &c);
  text.remove_prefix(std::max<utf8proc_ssize_t>(length, 1));
  return length > 0 ? static_cast<char32_t>(c) : kInvalid;
}

std::string printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const std::string_view before = text;
    const char32_t c = take_character(text);
    if (c == '\t' || c == '\n') {
      result += ' ';
    } else if (c == kInvalid || is_control(c)) {
      result += '?';
    } else {
      result += before.substr(0, before.size() - text.size());
    }
  }
  return result;
}

int display_width(std::string_view text) {
  int width = 0;
  while (!text.empty()) width += character_width(take_character(text));
  return width;
}

std::string truncate_width(std::string_view text, int columns, std::string_view ellipsis) {
  const std::string_view fitting = prefix_within(text, columns);
  const int room = columns - display_width(ellipsis);
  if (fitting.size() == text.size() || room <= 0) return std::string(fitting);
  return std::string(prefix_within(text, room)).append(ellipsis);
}

std::string fit_width(std::string_view text, int columns, std::string_view ellipsis) {
  std::string result = truncate_width(text, columns, ellipsis);
  result.append(std::max(0, columns - display_width(result)), ' ');
  return result;
}

std::vector<std::string> wrap_text(std::string_view text, int columns) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    std::size_t length = prefix_within(text, std::max(columns, 2)).size();
    if (length < text.size()) {
      const std::size_t space = text.rfind(' ', length);
      if (space != std::string_view::npos && space > 0) length = space;
    }
    lines.emplace_back(text.substr(0, length));
    text.remove_prefix(std::min(text.find_first_not_of(' ', length), text.size()));
  }
  return lines;
}

std::string format_bytes(std::uint64_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto value = static_cast<double>(bytes);
  std::size_t unit = 0;
  while (value >= 1023.5) {
    value /= 1024;
    ++unit;
  }
  return fmt::format("{:.{}f} {}", value, unit > 0 && value < 99.95 ? 1 : 0, kUnits[unit]);
}

std::optional<std::uint64_t> parse_bytes(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, std::chars_format::fixed);
  if (error != std::errc()) return std::nullopt;
  std::string unit;
  for (const unsigned char c : text.substr(end - text.data())) {
    if (c != ' ') unit += static_cast<char>(std::tolower(c));
  }
  if (!unit.empty() && unit != "b") {
    const std::size_t prefix = std::string_view("kmgt").find(unit.front());
    const std::string suffix = unit.substr(1);
    if (prefix == std::string_view::npos) return std::nullopt;
    if (!suffix.empty() && suffix != "b" && suffix != "i" && suffix != "ib") return std::nullopt;
    value *= std::pow(suffix == "b" ? 1000.0 : 1024.0, static_cast<double>(prefix + 1));
  }
  if (!std::isfinite(value) || value < 0 || value >= 0x1p63) return std::nullopt;
  return static_cast<std::uint64_t>(std::llround(value));
}

}  // namespace stoker
