#pragma once

#include "stoker/loader/dataset/lists/list_rows.h"

namespace stoker::dataset {

// A list's layout is worked out from this many of its first rows.
inline constexpr std::size_t kRowsExamined = 200;

struct FoundDialect {
  Dialect dialect;
  // How a path is told from other fields: by an image's extension or, where none has one, by being a file.
  bool by_extension = true;
};

// How the list's fields are parted. Where two ways fit, the one whose files exist wins. Throws Error.
FoundDialect find_dialect(const ListFile& list);

}  // namespace stoker::dataset
