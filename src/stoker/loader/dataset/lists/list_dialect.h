#pragma once

#include "stoker/loader/dataset/lists/list_rows.h"

namespace stoker::dataset {

// A list's layout is worked out from this many of its first rows.
inline constexpr std::size_t kRowsExamined = 200;

// How the list's fields are parted, and in `list` how they name files: the reading that finds the most files on the
// disk, or failing that the most names of images. Throws Error.
Dialect find_dialect(ListFile& list, bool may_have_ids);

}  // namespace stoker::dataset
