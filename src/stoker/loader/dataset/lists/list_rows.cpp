#include "stoker/loader/dataset/lists/list_rows.h"

#include <algorithm>

#include "stoker/base/text.h"
#include "stoker/loader/dataset/names.h"

namespace stoker::dataset {

std::string in_quotes(std::string_view text) { return '"' + truncate_width(printable(text), 60, "...") + '"'; }

const Splitter::Fields& RowSplitter::split(std::string_view line) {
  constexpr std::size_t kMostWords = 12;
  if (dialect_.delimiter.empty()) return fields_ = {trimmed(line)};
  if (dialect_.delimiter == kJson) return split_json(line);
  const Splitter::Fields& fields = splitter_.split(line, dialect_);
  const std::size_t path = dialect_.columns_before_path;
  const bool may_be_cut_wrongly = dialect_.delimiter == kSpaces && fields.size() == 2 &&
                                  path + dialect_.columns_after_path == 1 &&
                                  fields[path].find(' ') != std::string_view::npos &&
                                  (path == 0 ? !has_image_extension(fields[0]) : !parse_real(fields[0]));
  if (!may_be_cut_wrongly || splitter_.has_closed_quote() || list_.has_file(fields[path])) return fields;
  const std::size_t count = words_.words(line).size();
  for (std::size_t cut = 1; cut < std::min(count, kMostWords); ++cut) {
    fields_ = {words_.phrase(0, cut - 1), words_.phrase(cut, count - 1)};
    if (list_.has_file(fields_[path])) return fields_;
  }
  return fields;
}

const Splitter::Fields& RowSplitter::split_json(std::string_view line) {
  fields_.clear();
  if (!parse_json_line(line, json_)) return fields_;
  const std::vector<std::string>& keys = dialect_.keys;
  fields_.resize(keys.size() + 1);
  for (const auto& [key, value] : json_) {
    const auto column = static_cast<std::size_t>(std::ranges::find(keys, key) - keys.begin());
    if (!value.empty()) fields_[column] = column < keys.size() ? trimmed(value) : key;
  }
  return fields_;
}

ListRows::ListRows(const ListFile& list, Dialect dialect)
    : list_(list), lines_(list.path, list.options.encoding), splitter_(list, std::move(dialect)) {}

bool ListRows::next_line() {
  if (ahead_.empty()) return lines_.next(text_);
  text_ = held_ = std::move(ahead_.front());
  ahead_.pop_front();
  return true;
}

bool ListRows::next() {
  while (next_line()) {
    line_ = lines_.number() - ahead_.size();
    if (line_ <= list_.options.skip_lines) continue;
    fields_ = &splitter_.split(text_);
    if (quotes().has_open_quote() && !is_like_comment(text_)) join_quoted_lines();
    if (!std::ranges::all_of(*fields_, &std::string_view::empty)) return true;
    if (fields_->empty() && !trimmed(text_).empty() && !is_like_comment(text_))
      fail("expected one JSON object, as on the lines above");
  }
  return false;
}

bool ListRows::has_path(std::string_view line) {
  return std::ranges::any_of(splitter_.split(line), [&](std::string_view field) { return list_.is_path(field); });
}

// A quoted field, such as a caption, may hold line breaks. But where that would make one row of two samples, or where
// nothing closes it, the quote is only a character.
void ListRows::join_quoted_lines() {
  const std::string first(text_);
  const bool is_sample = has_path(first);
  std::string joined = first;
  std::size_t taken = 0;
  bool is_closed = false;
  while (!is_closed && joined.size() <= kMaxLineBytes) {
    if (std::string_view more; taken == ahead_.size() && lines_.next(more)) ahead_.emplace_back(more);
    if (taken == ahead_.size() || (is_sample && has_path(ahead_[taken]))) break;
    joined.append("\n").append(ahead_[taken]);
    is_closed = std::ranges::count(ahead_[taken++], '"') % 2 == 1;
  }
  if (!is_closed && !is_sample) fail("a quote opens here and is never closed");
  if (is_closed) ahead_.erase(ahead_.begin(), ahead_.begin() + static_cast<std::ptrdiff_t>(taken));
  text_ = held_ = is_closed ? joined : first;
  fields_ = &splitter_.split(text_);
}

void ListRows::fail(std::string_view problem) const { throw line_error(list_.path, line_, problem); }

}  // namespace stoker::dataset
