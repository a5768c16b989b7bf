#include "stoker/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <clocale>
#include <cmath>
#include <cwchar>

namespace stoker {
namespace {

constexpr char32_t kInvalid = 0xFFFD;

bool is_control(char32_t c) {
  const bool moves_text = (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
  return c < 0x20 || (c >= 0x7F && c < 0xA0) || moves_text;
}

locale_t utf8_locale() {
  static const locale_t locale = [] {
    const locale_t plain = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return plain != nullptr ? plain : ::newlocale(LC_CTYPE_MASK, "en_US.UTF-8", nullptr);
  }();
  return locale;
}

int character_width(char32_t c) {
  if (c < 0x300) return 1;
  int width = -1;
  if (const locale_t locale = utf8_locale()) {
    const locale_t previous = ::uselocale(locale);
    width = ::wcwidth(static_cast<wchar_t>(c));
    ::uselocale(previous);
  }
  // With no table to ask, what lies past the symbols is nearly all Chinese, Japanese, Korean or emoji.
  return width >= 0 ? width : (c >= 0x2E80 ? 2 : 1);
}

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
  const auto lead = static_cast<unsigned char>(text.front());
  text.remove_prefix(1);
  if (lead < 0x80) return lead;
  const std::size_t following = lead >= 0xF0 ? 3 : (lead >= 0xE0 ? 2 : 1);
  if (lead < 0xC2 || lead > 0xF4 || text.size() < following) return kInvalid;
  char32_t c = lead & (0x3FU >> following);
  for (const char byte : text.substr(0, following)) {
    if ((byte & 0xC0) != 0x80) return kInvalid;
    c = c << 6 | (byte & 0x3F);
  }
  constexpr std::array<char32_t, 4> kSmallest = {0, 0x80, 0x800, 0x10000};
  if (c < kSmallest[following] || c > 0x10FFFF || (c >= 0xD800 && c <= 0xDFFF)) return kInvalid;
  text.remove_prefix(following);
  return c;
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
