#pragma once

#include <cstdint>

#include "stoker/cli/dataset_argument.h"

namespace stoker::cli {

struct PackOptions {
  DatasetArgument dataset;
  std::string out;
  std::uint64_t shard_bytes = std::uint64_t{1} << 30;
  bool shuffle = false;
  bool no_seek = false;
  int max_side = 0;  // With zero, no image is changed.
  int quality = 90;
  int threads = 0;  // Chosen from the cores if it is zero.
};

// Throws Error.
int pack(const PackOptions& options);

}  // namespace stoker::cli
