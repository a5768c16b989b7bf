#pragma once

#include <functional>
#include <memory>
#include <string>

#include "stoker/loader/dataset/index/index.h"
#include "stoker/loader/dataset/index/index_writer.h"
#include "stoker/loader/dataset/progress.h"

namespace stoker::dataset {

struct IndexRecipe {
  Kind kind;
  std::string key;  // All that decides the index, apart from what the dataset's files hold.
  std::function<bool(const Index&)> is_usable;
  std::function<About(IndexWriter&)> build;
  bool is_worth_a_folder = true;  // If not, it is saved only where the cache folder exists already.
};

// The index in the cache folder, built first if it is missing, damaged or not usable. Of several processes that want
// it at once, one builds and the others wait. If it cannot be saved, it is built in memory, with a note.
std::unique_ptr<Index> cached_index(const IndexRecipe& recipe, Progress& progress);

}  // namespace stoker::dataset
