#pragma once

#include <optional>
#include <string>

#include "stoker/loader/dataset/lists/list_options.h"
#include "stoker/loader/dataset/shards/shard_options.h"

namespace stoker::cli {

// The dataset that `index`, `check` and `pack` work on.
struct DatasetArgument {
  std::string path;
  std::optional<std::string> root;
  std::string classes_path;
  dataset::ListOptions list;
  dataset::ShardOptions shards;
};

}  // namespace stoker::cli
