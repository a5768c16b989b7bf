#pragma once

#include "stoker/loader/dataset/index/index_writer.h"
#include "stoker/loader/dataset/lists/list_rows.h"
#include "stoker/loader/dataset/progress.h"

namespace stoker::dataset {

// Adds the samples of a list of paths and labels, in its order. Throws Error, with the number of the line.
About read_list(const ListFile& list, IndexWriter& writer, Progress& progress);

}  // namespace stoker::dataset
