#pragma once

#include <optional>

#include "stoker/loader/dataset/lists/list_rows.h"

namespace stoker::dataset {

// Where a list keeps its paths and labels.
struct Layout {
  Dialect dialect;
  std::uint64_t first_line = 0;  // Of the samples, after any title and header.
  std::string header;            // As written; lists that were joined repeat it.
  std::size_t columns = 0;
  std::size_t path_column = 0;
  std::optional<std::size_t> label_column;
  bool paths_have_extensions = true;
};

// Throws Error, with a line's number and the option that would settle the matter.
Layout find_layout(const ListFile& list);

}  // namespace stoker::dataset
