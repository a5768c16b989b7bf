#include "stoker/host/fields.h"

#include <algorithm>
#include <limits>

namespace stoker::host {

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  std::size_t start = text.find_first_not_of(separators);
  while (start != std::string_view::npos) {
    const std::size_t end =
        separators.size() == 1 ? text.find(separators[0], start) : text.find_first_of(separators, start);
    pieces.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return pieces;
}

std::optional<std::string_view> find_field(std::string_view text, std::string_view key) {
  for (std::size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    if (at > 0 && text[at - 1] != '\n') continue;
    std::string_view rest = text.substr(at + key.size());
    rest = rest.substr(0, rest.find('\n'));
    const std::size_t value = rest.find_first_not_of(" \t");
    if (value != 0 && value != std::string_view::npos) return rest.substr(value);
  }
  return std::nullopt;
}

std::optional<std::int64_t> find_integer(std::string_view text, std::string_view key) {
  const auto field = find_field(text, key);
  return field ? parse_integer(*field) : std::nullopt;
}

std::optional<std::int64_t> find_kilobytes_as_bytes(std::string_view text, std::string_view key) {
  const auto kilobytes = find_integer(text, key);
  if (!kilobytes || *kilobytes < 0 || *kilobytes > std::numeric_limits<std::int64_t>::max() / 1024) return std::nullopt;
  return *kilobytes * 1024;
}

std::vector<int> parse_cpu_list(std::string_view text) {
  constexpr int kMaxCpus = 8192;  // The kernel's largest NR_CPUS.
  std::vector<int> cpus;
  for (const std::string_view range : split(text, ",\n")) {
    const std::size_t dash = range.find('-');
    const auto first = parse_integer<int>(range);
    const auto last = dash == std::string_view::npos ? first : parse_integer<int>(range.substr(dash + 1));
    if (!first || !last || *first <= (cpus.empty() ? -1 : cpus.back()) || *last >= kMaxCpus) return {};
    for (int cpu = *first; cpu <= *last; ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

}  // namespace stoker::host
