#pragma once

#include <string>

#include "stoker/loader/dataset/shards/pack_samples.h"

namespace stoker::dataset {

struct PackTotals {
  std::uint64_t shards = 0;
  std::uint64_t bytes = 0;
  std::uint64_t samples_kept = 0;  // In shards that an earlier run had finished.
};

// Writes a folder or a list as WebDataset shards, with their index, into the folder `out`. Whatever ends it, `out`
// holds only whole shards, and the same call goes on after them. Throws Error.
PackTotals pack(const Dataset& dataset, const std::string& out, const PackOptions& options, Progress& progress);

}  // namespace stoker::dataset
