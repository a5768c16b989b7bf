#pragma once

#include "stoker/cli/dataset_argument.h"

namespace stoker::cli {

struct IndexOptions {
  DatasetArgument dataset;
  bool rebuild = false;
  bool seek = false;
  bool list = false;
};

// Throws Error.
int index_dataset(const IndexOptions& options);

}  // namespace stoker::cli
