#pragma once

#include "stoker/cli/dataset_argument.h"

namespace stoker::cli {

struct CheckOptions {
  DatasetArgument dataset;
  int threads = 0;  // Chosen from the cores if it is zero.
  bool json = false;
};

// Returns 1 if a file is bad or unchecked. Throws Error.
int check(const CheckOptions& options);

}  // namespace stoker::cli
