#pragma once

#include <string>
#include <vector>

#include "stoker/loader/dataset/dataset.h"

namespace stoker::engine {

struct CheckReport {
  struct File {
    std::uint64_t row;
    std::string path;
    std::string reason;
  };

  // Both in the dataset's order.
  std::vector<File> bad;        // The loader would raise.
  std::vector<File> unchecked;  // Only Pillow could say.
};

// Reads and decodes every sample.
CheckReport check_dataset(const dataset::Dataset& dataset, int threads, dataset::Progress& progress);

}  // namespace stoker::engine
