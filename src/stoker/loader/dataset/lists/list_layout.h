#pragma once

#include <optional>

#include "stoker/loader/dataset/lists/list_rows.h"

namespace stoker::dataset {

// Where a list keeps its paths and labels.
struct Layout {
  ListFile list;
  Dialect dialect;
  std::uint64_t first_line = 0;    // Of the samples, after any title and header.
  std::string header;              // As written; lists that were joined repeat it.
  std::vector<std::string> names;  // Of the columns, or empty for each.
  std::size_t path_column = 0;
  std::optional<std::size_t> label_column;
  bool label_is_folder = false;  // The name of the path's last folder.
  bool label_is_guess = false;   // Neither the user nor the header said so, and the whole file must bear it out.
  std::vector<std::size_t> must_be_empty;  // In a list without labels, the columns where some could yet come.
  bool paths_have_extensions = true;

  // For messages: 2 ("breed").
  std::string describe(std::size_t column) const;
  // As `path_column=` or `label_column=` would name it.
  std::string option_for(std::size_t column) const;
  // Throws Error.
  [[noreturn]] void refuse_label(std::uint64_t line, std::size_t column, std::string_view why) const;
};

// Throws Error, with a line's number and the option that would settle the matter.
Layout find_layout(const ListFile& list, bool may_have_ids = true);

}  // namespace stoker::dataset
