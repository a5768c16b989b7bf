#include "stoker/loader/dataset/lists/list_rows.h"

#include <sys/stat.h>

#include <algorithm>

#include "stoker/base/text.h"
#include "stoker/loader/dataset/names.h"

namespace stoker::dataset {

void assign_path(std::string& path, std::string_view field) {
  while (field.starts_with("./") || field.starts_with(".\\")) field.remove_prefix(2);
  path = field;
  if (field.find('\\') != std::string_view::npos) std::ranges::replace(path, '\\', '/');
}

std::string in_quotes(std::string_view text) { return '"' + truncate_width(printable(text), 60, "...") + '"'; }

bool ListFile::has_file(std::string_view field) const {
  std::string name;
  assign_path(name, field);
  struct stat status{};
  return !name.empty() && ::stat(join_path(root, name).c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

ListRows::ListRows(const ListFile& list, Dialect dialect)
    : list_(list), dialect_(std::move(dialect)), lines_(list.path, list.options.encoding) {}

bool ListRows::next() {
  while (lines_.next(text_)) {
    line_ = lines_.number();
    if (line_ <= list_.options.skip_lines) continue;
    if (dialect_.delimiter.empty()) {
      whole_line_.assign(1, trimmed(text_));
    } else {
      fields_ = &splitter_.split(text_, dialect_);
      if (splitter_.has_open_quote() && dialect_.delimiter != kSpaces && !is_like_comment(text_)) join_quoted_lines();
    }
    if (!std::ranges::all_of(*fields_, &std::string_view::empty)) return true;
  }
  return false;
}

// A quoted field, such as a caption, may hold line breaks.
void ListRows::join_quoted_lines() {
  joined_ = text_;
  std::string_view more;
  do {
    if (joined_.size() > kMaxLineBytes || !lines_.next(more)) fail("a quote opens here and is never closed");
    joined_.append("\n").append(more);
  } while (std::ranges::count(more, '"') % 2 == 0);
  text_ = joined_;
  fields_ = &splitter_.split(text_, dialect_);
}

void ListRows::fail(std::string_view problem) const { throw line_error(list_.path, line_, problem); }

}  // namespace stoker::dataset
