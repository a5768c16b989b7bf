#include "stoker/loader/dataset/file_reader.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "stoker/base/checksum.h"
#include "stoker/base/file.h"

namespace stoker::dataset {
namespace {

using Bytes = std::span<const std::uint8_t>;

// An eighth of the usual limit on descriptors.
constexpr std::size_t kMaxOpenShards = 128;

// Fewer bytes than `size` if the file ends first.
std::optional<Bytes> read_part(int fd, std::uint64_t offset, std::size_t size, Scratch& memory) {
  if (size > kMaxFileBytes) return std::nullopt;
  std::uint8_t* data = memory.reserve(size);
  const std::optional<std::size_t> filled = read_at(fd, offset, data, size);
  return filled ? std::optional(Bytes(data, *filled)) : std::nullopt;
}

}  // namespace

std::optional<Bytes> read_file(const std::string& path, Scratch& memory) {
  const UniqueFd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!fd || ::fstat(fd.get(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return read_part(fd.get(), 0, status.st_size, memory);
}

std::optional<Bytes> FileReader::read(const Location& location, Scratch& memory) {
  if (!location.part) return read_file(location.path, memory);
  const auto& [offset, size, expected] = *location.part;
  const std::shared_ptr<const UniqueFd> shard = open_shard(location.path);
  const std::optional<Bytes> bytes = *shard ? read_part(shard->get(), offset, size, memory) : std::nullopt;
  if (!bytes || bytes->size() != size || (expected && checksum(*bytes) != *expected)) return std::nullopt;
  return bytes;
}

std::shared_ptr<const UniqueFd> FileReader::open_shard(const std::string& path) {
  std::unique_lock lock(mutex_);
  if (const auto found = shards_.find(path); found != shards_.end()) return found->second;
  lock.unlock();
  auto shard = std::make_shared<const UniqueFd>(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!*shard) return shard;
  lock.lock();
  if (shards_.size() >= kMaxOpenShards) shards_.erase(shards_.begin());
  return shards_.try_emplace(path, std::move(shard)).first->second;
}

}  // namespace stoker::dataset
