#pragma once

#include <string>

namespace stoker::dataset {

// How a tar's members make samples. Whatever is empty is worked out from the shards.
struct ShardOptions {
  std::string image;       // An extension.
  std::string label;       // An extension, "folder" or "none".
  std::string duplicates;  // What an image does whose name has occurred before: "keep" both, or "replace" the earlier.
};

}  // namespace stoker::dataset
