#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "stoker/loader/dataset/index/folder_walk.h"
#include "stoker/loader/dataset/index/index.h"
#include "stoker/loader/dataset/lists/list_options.h"
#include "stoker/loader/dataset/names.h"
#include "stoker/loader/dataset/progress.h"
#include "stoker/loader/dataset/shards/shard_scan.h"

namespace stoker::dataset {

// A dataset as the user names it.
struct Source {
  Kind kind = Kind::kFolder;
  std::vector<std::string> paths;  // One folder, one list, or patterns of shards.
  std::string root;                // What comes before each sample's name.
  FolderOptions folder;
  ListOptions list;
  ShardOptions shards;
  bool is_small = false;  // Its index is not worth making a cache folder for.
};

// Tells a folder of classes, a list and shards apart. A list's `root` is its own folder.
Source source_at(const std::string& path);

// When a saved index will do.
struct Reuse {
  enum When { kIfFresh, kIfFreshAndWhole, kNever } when = kIfFresh;
  // Or if it has this fingerprint, however stale: a worker process needs the samples that its parent has.
  std::optional<std::uint64_t> fingerprint;
};

// The source's index: the one beside packed shards, or one from the cache, which is built if need be.
std::unique_ptr<Index> index_of(const Source& source, const Reuse& reuse, Progress& progress);

}  // namespace stoker::dataset
