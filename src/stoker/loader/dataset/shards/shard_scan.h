#pragma once

#include <string>
#include <vector>

#include "stoker/loader/dataset/index/index_writer.h"
#include "stoker/loader/dataset/progress.h"

namespace stoker::dataset {

// Which members of a sample to use, by extension. Whatever is empty is worked out from the shards.
struct ShardOptions {
  std::string image;
  std::string label;  // Or "none".
};

// Adds the samples of WebDataset tars, reading only their headers and class numbers. Members are one sample if their
// names agree up to the first dot after the last slash. Shards that `stoker pack` wrote keep their checksums.
About scan_shards(const std::vector<std::string>& shards, const ShardOptions& options, IndexWriter& writer,
                  Progress& progress);

}  // namespace stoker::dataset
