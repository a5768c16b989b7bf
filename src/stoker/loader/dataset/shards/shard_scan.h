#pragma once

#include <string>
#include <vector>

#include "stoker/loader/dataset/index/index_writer.h"
#include "stoker/loader/dataset/progress.h"
#include "stoker/loader/dataset/shards/shard_options.h"

namespace stoker::dataset {

// Adds the samples of WebDataset tars, reading only their headers and class numbers. Shards that `stoker pack` wrote
// keep their checksums.
About scan_shards(const std::vector<std::string>& shards, const ShardOptions& options, IndexWriter& writer,
                  Progress& progress);

}  // namespace stoker::dataset
