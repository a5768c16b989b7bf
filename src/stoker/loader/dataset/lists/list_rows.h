#pragma once

#include <deque>
#include <string>

#include "stoker/loader/dataset/lists/list_fields.h"
#include "stoker/loader/dataset/lists/list_json.h"
#include "stoker/loader/dataset/lists/list_paths.h"
#include "stoker/loader/dataset/lists/text_lines.h"

namespace stoker::dataset {

// For messages: in quotes, harmless and short.
std::string in_quotes(std::string_view text);

// Whether a row is a comment, unless a file is named so.
inline bool is_like_comment(std::string_view row) { return row.starts_with("# ") || row.starts_with("##"); }

// The fields of one line. In "tabby cat my/a.jpg", only the files can say where the first ends.
class RowSplitter {
 public:
  RowSplitter(const ListFile& list, Dialect dialect) : list_(list), dialect_(std::move(dialect)) {}

  // They last until the next call. A line that should be JSON, and is not, has none.
  const Splitter::Fields& split(std::string_view line);

  const Splitter& quotes() const { return splitter_; }

 private:
  const Splitter::Fields& split_json(std::string_view line);

  const ListFile& list_;
  Dialect dialect_;
  Splitter splitter_;
  Splitter words_;
  JsonFields json_;
  Splitter::Fields fields_;
};

// The rows of a list, but for blank ones.
class ListRows {
 public:
  // With no delimiter in `dialect`, each line is one field.
  ListRows(const ListFile& list, Dialect dialect);

  // False at the end. The row lasts until the next call.
  bool next();

  const Splitter::Fields& fields() const { return *fields_; }
  const Splitter& quotes() const { return splitter_.quotes(); }
  std::string_view text() const { return text_; }
  // Where the row starts.
  std::uint64_t line() const { return line_; }
  double share_read() const { return lines_.share_read(); }

  [[noreturn]] void fail(std::string_view problem) const;

 private:
  bool next_line();
  bool has_path(std::string_view line);
  void join_quoted_lines();

  const ListFile& list_;
  TextLines lines_;
  RowSplitter splitter_;
  const Splitter::Fields* fields_ = nullptr;
  std::deque<std::string> ahead_;  // Lines that were read in search of a closing quote.
  std::string held_;
  std::string_view text_;
  std::uint64_t line_ = 0;
};

}  // namespace stoker::dataset
