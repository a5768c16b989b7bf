#include "stoker/doctor/report/catalog.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "stoker/base/text.h"

namespace stoker::report {
namespace {

std::string format_seconds(double seconds) {
  if (seconds < 0.9995) return fmt::format("{:.0f} ms", seconds * 1000);
  if (seconds < 120) return fmt::format("{:.1f} s", seconds);
  if (seconds < 7200) return fmt::format("{:.0f} min", seconds / 60);
  return fmt::format("{:.1f} h", seconds / 3600);
}

}  // namespace

std::optional<std::string_view> find_message(std::span<const Message> messages, std::string_view id,
                                             Language language) {
  const auto found = std::ranges::find(messages, id, &Message::id);
  if (found == messages.end()) return std::nullopt;
  return language == Language::kChinese ? found->chinese : found->english;
}

std::string label(std::string_view id, Language language) {
  return std::string(find_message(labels(), id, language).value_or(id));
}

std::string fill(std::string_view text, const std::function<std::optional<std::string>(std::string_view)>& value) {
  std::string filled;
  while (true) {
    const std::size_t open = text.find('{');
    const std::size_t close = text.find('}', open);
    if (close == std::string_view::npos) return filled.append(text);
    const std::string_view placeholder = text.substr(open, close - open + 1);
    filled.append(text.substr(0, open));
    filled.append(value(placeholder.substr(1, placeholder.size() - 2)).value_or(std::string(placeholder)));
    text.remove_prefix(close + 1);
  }
}

std::string phrase(std::string_view id, std::string_view value, Language language) {
  return fill(label(id, language), [&](std::string_view) { return std::string(value); });
}

std::string format_value(std::string_view key, double value) {
  // Differences of noisy counters can dip below zero.
  value = value > 0 ? std::min(value, 1e18) : 0;
  if (key.ends_with("_share")) return fmt::format("{:.0f}%", 100 * std::min(value, 1.0));
  if (key.ends_with("_bytes")) return format_bytes(static_cast<std::uint64_t>(value));
  if (key.ends_with("_bytes_per_second")) return format_bytes(static_cast<std::uint64_t>(value)) + "/s";
  if (key.ends_with("_seconds")) return format_seconds(value);
  if (key.ends_with("_celsius")) return fmt::format("{:.0f} °C", value);
  const bool whole = value >= 100 || std::abs(value - std::round(value)) < 0.05;
  return whole ? fmt::format("{:.0f}", value) : fmt::format("{:.1f}", value);
}

}  // namespace stoker::report
