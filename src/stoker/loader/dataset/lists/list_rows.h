#pragma once

#include <string>

#include "stoker/loader/dataset/lists/list_fields.h"
#include "stoker/loader/dataset/lists/list_options.h"
#include "stoker/loader/dataset/lists/text_lines.h"

namespace stoker::dataset {

// A list, and the folder that its paths start from.
struct ListFile {
  std::string path;
  std::string root;
  ListOptions options;

  // Whether a field names a file that exists.
  bool has_file(std::string_view field) const;
};

// A field as a path: with slashes for backslashes, and no "./" in front.
void assign_path(std::string& path, std::string_view field);

// For messages: in quotes, harmless and short.
std::string in_quotes(std::string_view text);

// Whether a row is a comment, unless a file is named so.
inline bool is_like_comment(std::string_view row) { return row.starts_with("# ") || row.starts_with("##"); }

// The rows of a list, but for blank ones.
class ListRows {
 public:
  // With no delimiter in `dialect`, each line is one field.
  ListRows(const ListFile& list, Dialect dialect);

  // False at the end. The row lasts until the next call.
  bool next();

  const Splitter::Fields& fields() const { return *fields_; }
  std::string_view text() const { return text_; }
  // Where the row starts.
  std::uint64_t line() const { return line_; }
  double share_read() const { return lines_.share_read(); }

  [[noreturn]] void fail(std::string_view problem) const;

 private:
  void join_quoted_lines();

  const ListFile& list_;
  Dialect dialect_;
  TextLines lines_;
  Splitter splitter_;
  Splitter::Fields whole_line_;
  const Splitter::Fields* fields_ = &whole_line_;
  std::string joined_;
  std::string_view text_;
  std::uint64_t line_ = 0;
};

}  // namespace stoker::dataset
