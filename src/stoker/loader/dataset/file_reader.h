#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>

#include "stoker/base/scratch.h"
#include "stoker/base/unique_fd.h"

namespace stoker::dataset {

inline constexpr std::size_t kMaxFileBytes = std::size_t{1} << 30;
// Reading mostly waits: on a network mount, each thread hides one round trip.
inline constexpr int kStorageThreads = 16;

// Where a sample's bytes are: a whole file, or a part of a shard.
struct Location {
  struct Part {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    std::optional<std::uint64_t> checksum;
  };

  std::string path;
  std::optional<Part> part;
};

// The whole of a regular file, in `memory`; nothing, with errno set, if it cannot be read or is over the limit. It is
// read rather than mapped, so that a file that shrinks meanwhile gives a short result and not a bus error.
std::optional<std::span<const std::uint8_t>> read_file(const std::string& path, Scratch& memory);

// Reads samples, from any number of threads. It keeps some shards open, since on a network mount opening is a round
// trip.
class FileReader {
 public:
  // Sees the first 64 KiB of a sample that is larger, and its size.
  using IsWanted = std::function<bool(std::span<const std::uint8_t> start, std::uint64_t size)>;

  // Nothing, too, for a part that is cut short or fails its checksum. It gives only the start of what is not wanted.
  std::optional<std::span<const std::uint8_t>> read(const Location& location, Scratch& memory,
                                                    const IsWanted& is_wanted = nullptr);

 private:
  std::shared_ptr<const UniqueFd> kept_shard(const std::string& path);
  void keep_shard(const std::string& path, UniqueFd fd);

  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const UniqueFd>> shards_;
};

}  // namespace stoker::dataset
