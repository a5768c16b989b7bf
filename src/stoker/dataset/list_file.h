#pragma once

#include "stoker/dataset/index_writer.h"
#include "stoker/dataset/list_rows.h"
#include "stoker/dataset/progress.h"

namespace stoker::dataset {

// Adds the samples of a list of paths and labels, in its order. Throws Error, with the number of the line.
About read_list(const ListFile& list, IndexWriter& writer, Progress& progress);

}  // namespace stoker::dataset
