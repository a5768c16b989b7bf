#include "stoker/loader/dataset/seek/seek_finder.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "stoker/base/checksum.h"
#include "stoker/base/error.h"
#include "stoker/loader/dataset/cache_folder.h"

namespace stoker::dataset {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSubfolder = "seek";
constexpr const char* kExtension = ".seek";

// Each is asked for the first images.
constexpr std::size_t kMaxStores = 64;

// A store that keeps missing is another dataset's, and is then asked only now and again.
constexpr std::uint32_t kPatience = 256;
constexpr std::uint32_t kAskEvery = 64;

}  // namespace

std::string seek_store_path_for(const std::string& dataset_path) {
  const fs::path folder = fs::path(cache_folder()) / kSubfolder;
  ::mkdir(folder.c_str(), 0700);
  std::error_code unresolved;
  const fs::path resolved = fs::canonical(dataset_path, unresolved);
  return folder / fmt::format("{:016x}{}", checksum(unresolved ? dataset_path : resolved.native()), kExtension);
}

void SeekFinder::open_users_stores() {
  const std::optional<std::string> cache = existing_cache_folder();
  if (!cache) return;
  std::vector<std::pair<fs::file_time_type, std::string>> found;
  std::error_code error;
  for (fs::directory_iterator entry(fs::path(*cache) / kSubfolder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    std::error_code vanished;
    if (entry->path().extension() == kExtension) found.emplace_back(entry->last_write_time(vanished), entry->path());
  }
  std::ranges::sort(found, std::greater());
  for (const auto& [written, path] : found) {
    if (users_stores_.size() == kMaxStores) break;
    if (std::optional<SeekStore> store = SeekStore::open(path)) users_stores_.emplace_back().store = std::move(*store);
  }
}

const SeekStore* SeekFinder::store_beside(const std::string& shard) {
  const std::string folder = shard.substr(0, shard.rfind('/') + 1);
  const std::lock_guard lock(mutex_);
  auto found = by_shard_folder_.find(folder);
  if (found == by_shard_folder_.end()) {
    struct stat status{};
    if (::stat(shard.c_str(), &status) != 0) return nullptr;
    found = by_shard_folder_.emplace(folder, SeekStore::open(folder + kShardSeekStore, status.st_uid)).first;
  }
  return found->second ? &*found->second : nullptr;
}

codec::Bytes SeekFinder::find(const Location& location, codec::Bytes image, Scratch& memory) {
  std::call_once(opened_, [&] { open_users_stores(); });
  // The reader has checked a part's checksum against these bytes.
  std::uint64_t sum = location.part ? location.part->checksum.value_or(0) : 0;
  const auto look_in = [&](const SeekStore& store) {
    if (sum == 0) sum = checksum(image);
    return store.find(sum, memory);
  };
  if (const SeekStore* beside = location.part ? store_beside(location.path) : nullptr) {
    if (const codec::Bytes table = look_in(*beside); !table.empty()) return table;
  }
  for (auto& [store, misses_in_a_row] : users_stores_) {
    const std::uint32_t misses = misses_in_a_row++;
    if (misses >= kPatience && misses % kAskEvery != 0) continue;
    if (const codec::Bytes table = look_in(store); !table.empty()) {
      misses_in_a_row = 0;
      return table;
    }
  }
  return {};
}

}  // namespace stoker::dataset
