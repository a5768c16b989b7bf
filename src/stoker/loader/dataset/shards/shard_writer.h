#pragma once

#include <string>
#include <string_view>

#include "stoker/loader/dataset/index/index_writer.h"
#include "stoker/loader/dataset/pending_file.h"

namespace stoker::dataset {

// Writes one shard, and an index of its own, from which packing can go on after a kill.
class ShardWriter {
 public:
  // Both are built beside `index_path`.
  ShardWriter(const std::string& shard_path, const std::string& index_path);

  // `members` are the sample's part of the tar, from whose start `entry.offset` counts. The stamp is its file's.
  void add(std::string_view members, Entry entry, std::uint64_t stamp);
  void commit();

  // As it would be if it were finished now.
  std::uint64_t bytes() const;

 private:
  std::string name_;
  PendingFile shard_;
  PendingFile index_file_;
  IndexWriter index_;
  std::uint64_t written_ = 0;
  std::uint64_t stamps_ = 0;
};

}  // namespace stoker::dataset
