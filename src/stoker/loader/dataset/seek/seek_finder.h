#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "stoker/loader/dataset/file_reader.h"
#include "stoker/loader/dataset/seek/seek_store.h"

namespace stoker::dataset {

// In a folder of shards.
inline constexpr const char* kShardSeekStore = "index.seek";

// Where, in the user's cache, the store of a folder or list goes. Throws Error.
std::string seek_store_path_for(const std::string& dataset_path);

// Finds the seek table of any image: beside its shard, or in any store in the user's cache. For any number of threads.
class SeekFinder {
 public:
  // Empty if there is none.
  codec::Bytes find(const Location& location, codec::Bytes image, Scratch& memory);

 private:
  struct UsersStore {
    SeekStore store;
    std::atomic<std::uint32_t> misses_in_a_row = 0;
  };

  void open_users_stores();
  const SeekStore* store_beside(const std::string& shard);

  std::once_flag opened_;
  std::deque<UsersStore> users_stores_;
  std::mutex mutex_;
  std::map<std::string, std::optional<SeekStore>> by_shard_folder_;
};

}  // namespace stoker::dataset
