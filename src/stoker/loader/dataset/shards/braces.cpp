#include "stoker/loader/dataset/shards/braces.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "stoker/base/error.h"
#include "stoker/base/parse_number.h"
#include "stoker/base/text.h"

namespace stoker::dataset {
namespace {

using Words = std::vector<std::string>;

constexpr std::size_t kMaxWords = 1'000'000;
constexpr std::size_t kMaxPatternBytes = 8192;
constexpr std::size_t kNowhere = std::string_view::npos;

void check_count(std::uint64_t count, std::string_view pattern) {
  if (count > kMaxWords) throw Error("the pattern {} stands for over a million shards", pattern);
}

// The first `wanted` from `start` on that is neither escaped nor inside further braces.
std::size_t find_outside_braces(std::string_view text, std::size_t start, char wanted) {
  int depth = 0;
  for (std::size_t at = start; at < text.size(); at += text[at] == '\\' ? 2 : 1) {
    if (text[at] == wanted && depth == 0) return at;
    depth = std::max(0, depth + static_cast<int>(text[at] == '{') - static_cast<int>(text[at] == '}'));
  }
  return kNowhere;
}

bool is_letter(std::string_view text) { return text.size() == 1 && (text[0] | 0x20) >= 'a' && (text[0] | 0x20) <= 'z'; }

std::optional<std::int64_t> parse_end(std::string_view text) {
  const auto number = parse_number<std::int64_t>(text.substr(text.starts_with('+') ? 1 : 0));
  return number > -(std::int64_t{1} << 62) && number < (std::int64_t{1} << 62) ? number : std::nullopt;
}

bool is_padded(std::string_view end) {
  return (end.size() > 1 && end[0] == '0') || (end.size() > 2 && end.starts_with("-0"));
}

// "FIRST..LAST" or "FIRST..LAST..STEP". Nothing for any other text.
Words sequence(std::string_view text) {
  const std::size_t dots = text.find("..");
  if (dots == kNowhere) return {};
  const std::size_t more_dots = text.find("..", dots + 2);
  const std::string_view from = text.substr(0, dots);
  const std::string_view to = text.substr(0, more_dots).substr(dots + 2);
  const bool are_letters = is_letter(from) && is_letter(to);
  const std::optional<std::int64_t> first = are_letters ? from[0] : parse_end(from);
  const std::optional<std::int64_t> last = are_letters ? to[0] : parse_end(to);
  const std::optional<std::int64_t> step = more_dots == kNowhere ? 1 : parse_end(text.substr(more_dots + 2));
  if (!first || !last || !step) return {};
  const std::int64_t stride = std::max<std::int64_t>(std::abs(*step), 1) * (*last < *first ? -1 : 1);
  const std::int64_t count = (*last - *first) / stride + 1;
  check_count(count, text);
  const std::size_t width = is_padded(from) || is_padded(to) ? std::max(from.size(), to.size()) : 1;
  Words words;
  for (std::int64_t place = 0; place < count; ++place) {
    const std::int64_t value = *first + place * stride;
    words.push_back(are_letters ? std::string(1, static_cast<char>(value)) : fmt::format("{:0{}}", value, width));
  }
  return words;
}

Words expand(std::string_view pattern);

// What stands between a pair of braces. Nothing if they are only text.
Words choices(std::string_view inside) {
  if (find_outside_braces(inside, 0, ',') == kNowhere) return sequence(inside);
  Words words;
  for (std::size_t start = 0; start <= inside.size();) {
    const std::size_t end = std::min(find_outside_braces(inside, start, ','), inside.size());
    for (std::string& word : expand(inside.substr(start, end - start))) words.push_back(std::move(word));
    check_count(words.size(), inside);
    start = end + 1;
  }
  return words;
}

Words expand(std::string_view pattern) {
  for (std::size_t open = 0; (open = find_outside_braces(pattern, open, '{')) != kNowhere; ++open) {
    const std::size_t close = find_outside_braces(pattern, open + 1, '}');
    const Words middles = close == kNowhere ? Words() : choices(pattern.substr(open + 1, close - open - 1));
    if (middles.empty()) continue;
    const Words ends = expand(pattern.substr(close + 1));
    check_count(middles.size() * ends.size(), pattern);
    Words words;
    for (const std::string& middle : middles) {
      for (const std::string& end : ends) words.push_back(fmt::format("{}{}{}", pattern.substr(0, open), middle, end));
    }
    return words;
  }
  return {std::string(pattern)};
}

}  // namespace

std::vector<std::string> expand_braces(const std::string& pattern) {
  if (pattern.size() > kMaxPatternBytes) {
    throw Error("the pattern {} is over 8 KiB long; pass a list of shards", truncate_width(printable(pattern), 80));
  }
  return expand(pattern);
}

}  // namespace stoker::dataset
