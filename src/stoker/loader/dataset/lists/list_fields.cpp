#include "stoker/loader/dataset/lists/list_fields.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "stoker/loader/dataset/names.h"

namespace stoker::dataset {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
constexpr std::string_view kIdeographicSpace = "\xE3\x80\x80";

bool is_space(char letter) { return letter == ' ' || letter == '\t'; }

std::size_t space_at_start(std::string_view text) {
  if (text.empty()) return 0;
  if (static_cast<unsigned char>(text[0]) < 0x80) return is_space(text[0]) ? 1 : 0;
  return text.starts_with(kNoBreakSpace) ? 2 : text.starts_with(kIdeographicSpace) ? 3 : 0;
}

std::size_t space_at_end(std::string_view text) {
  if (text.empty()) return 0;
  if (static_cast<unsigned char>(text.back()) < 0x80) return is_space(text.back()) ? 1 : 0;
  return text.ends_with(kNoBreakSpace) ? 2 : text.ends_with(kIdeographicSpace) ? 3 : 0;
}

// Stops at a tab that is the delimiter.
std::string_view skip_spaces(std::string_view text, std::string_view delimiter) {
  while (const std::size_t size = space_at_start(text)) {
    if (delimiter != kSpaces && text.starts_with(delimiter)) break;
    text.remove_prefix(size);
  }
  return text;
}

// How much of the start surely has no space, eight bytes at a time.
std::size_t visible_ascii_blocks(std::string_view text) {
  constexpr std::uint64_t kEach = 0x0101010101010101;
  std::size_t size = 0;
  for (std::uint64_t block = 0; size + sizeof(block) <= text.size(); size += sizeof(block)) {
    std::memcpy(&block, &text[size], sizeof(block));
    if (((block | (block - kEach * '!')) & kEach * 0x80) != 0) break;
  }
  return size;
}

std::size_t field_end(std::string_view text, std::string_view delimiter) {
  if (delimiter != kSpaces) return std::min(text.find(delimiter), text.size());
  for (std::size_t end = visible_ascii_blocks(text); end < text.size(); ++end) {
    const bool is_visible_ascii = static_cast<signed char>(text[end]) > ' ';
    if (!is_visible_ascii && space_at_start(text.substr(end)) != 0) return end;
  }
  return text.size();
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  while (const std::size_t size = space_at_start(text)) text.remove_prefix(size);
  while (const std::size_t size = space_at_end(text)) text.remove_suffix(size);
  return text;
}

std::optional<double> parse_real(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (failure != std::errc() || end != text.data() + text.size() || !std::isfinite(value)) return std::nullopt;
  return value;
}

// Quotes count only around a whole field, so that the one in "5'x7'.jpg" stays.
std::optional<std::string_view> Splitter::take_quoted(std::string_view& rest, std::string_view delimiter) {
  if (!rest.starts_with('"') && !rest.starts_with('\'')) return std::nullopt;
  const char quote = rest[0];
  std::size_t close = rest.find(quote, 1);
  const std::size_t first_quote = close;
  while (close != kNowhere && close + 1 < rest.size() && rest[close + 1] == quote) close = rest.find(quote, close + 2);
  if (close == kNowhere) {
    has_open_quote_ = has_open_quote_ || quote == '"';
    return std::nullopt;
  }
  const std::string_view after =
      delimiter == kSpaces ? rest.substr(close + 1) : skip_spaces(rest.substr(close + 1), delimiter);
  if (field_end(after, delimiter) != 0) return std::nullopt;
  const std::string_view inside = rest.substr(1, close - 1);
  rest = after;
  has_closed_quote_ = true;
  if (close == first_quote) return inside;
  std::string& text = unescaped_.emplace_back();
  for (std::size_t place = 0; place < inside.size(); place += inside[place] == quote ? 2 : 1) text += inside[place];
  return text;
}

void Splitter::cut(std::string_view row, std::string_view delimiter) {
  fields_.clear();
  as_written_.clear();
  if (!unescaped_.empty()) unescaped_.clear();
  has_open_quote_ = has_closed_quote_ = false;
  const bool by_spaces = delimiter == kSpaces;
  while (true) {
    row = skip_spaces(row, delimiter);
    if (by_spaces && row.empty()) return;
    const std::string_view before = row;
    if (const std::optional<std::string_view> inside = take_quoted(row, delimiter)) {
      fields_.push_back(trimmed(*inside));
    } else {
      const std::size_t end = field_end(row, delimiter);
      fields_.push_back(trimmed(row.substr(0, end)));
      row.remove_prefix(end);
    }
    if (by_spaces) as_written_.push_back(before.substr(0, before.size() - row.size()));
    if (row.empty()) return;
    if (!by_spaces) row.remove_prefix(delimiter.size());
  }
}

const Splitter::Fields& Splitter::words(std::string_view row) {
  cut(row, kSpaces);
  return fields_;
}

std::string_view Splitter::phrase(std::size_t first, std::size_t last) const {
  if (first == last) return fields_[first];
  return {std::to_address(as_written_[first].begin()), std::to_address(as_written_[last].end())};
}

const Splitter::Fields& Splitter::split(std::string_view row, const Dialect& dialect) {
  cut(row, dialect.delimiter);
  const std::size_t before = dialect.columns_before_path;
  const std::size_t after = dialect.columns_after_path;
  const std::size_t count = fields_.size();
  if (dialect.delimiter != kSpaces || count <= before + 1 + after) return fields_;

  std::size_t path_end = count - after;
  if (after > 0) {
    std::size_t end = count;
    while (end > before && !has_image_extension(fields_[end - 1])) --end;
    if (end > before) path_end = end;
  }
  // What is in quotes is a field of its own.
  const auto has_quotes = [&](std::size_t first, std::size_t end) {
    return has_closed_quote_ && end > first + 1 &&
           !std::ranges::equal(std::span(fields_).subspan(first, end - first),
                               std::span(as_written_).subspan(first, end - first));
  };
  if (has_quotes(before, path_end) || (after == 1 && has_quotes(path_end, count))) return fields_;
  joined_.assign(fields_.begin(), fields_.begin() + static_cast<std::ptrdiff_t>(before));
  joined_.push_back(phrase(before, path_end - 1));
  if (after == 1 && path_end < count) {
    joined_.push_back(phrase(path_end, count - 1));
  } else {
    joined_.insert(joined_.end(), fields_.begin() + static_cast<std::ptrdiff_t>(path_end), fields_.end());
  }
  return joined_;
}

}  // namespace stoker::dataset
