#include "stoker/loader/dataset/file_reader.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "stoker/base/checksum.h"
#include "stoker/base/file.h"
#include "stoker/loader/dataset/descriptors.h"

namespace stoker::dataset {
namespace {

using Bytes = std::span<const std::uint8_t>;

constexpr std::size_t kStartBytes = std::size_t{64} << 10;

std::nullopt_t failure(int error_number) {
  errno = error_number;
  return std::nullopt;
}

// Fewer bytes than `size` if the file ends first.
std::optional<Bytes> read_bytes(int fd, std::uint64_t offset, std::size_t size, Scratch& memory) {
  if (size > kMaxFileBytes) return failure(EFBIG);
  std::uint8_t* data = memory.reserve(size);
  const std::optional<std::size_t> filled = read_at(fd, offset, data, size);
  return filled ? std::optional(Bytes(data, *filled)) : std::nullopt;
}

// `is_exact` says that a short read is a failure.
std::optional<Bytes> read_part(int fd, const Location::Part& part, bool is_exact, Scratch& memory,
                               const FileReader::IsWanted& is_wanted) {
  if (is_wanted && part.size > kStartBytes) {
    const std::optional<Bytes> start = read_bytes(fd, part.offset, kStartBytes, memory);
    if (!start || !is_wanted(*start, part.size)) return start;
  }
  const std::optional<Bytes> bytes = read_bytes(fd, part.offset, part.size, memory);
  if (bytes && is_exact && (bytes->size() != part.size || (part.checksum && checksum(*bytes) != *part.checksum))) {
    return failure(EBADMSG);
  }
  return bytes;
}

std::optional<Bytes> read_whole(const std::string& path, Scratch& memory, const FileReader::IsWanted& is_wanted) {
  const OpenTurn turn;
  const UniqueFd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!fd || ::fstat(fd.get(), &status) != 0) return std::nullopt;
  if (!S_ISREG(status.st_mode)) return failure(EINVAL);
  return read_part(fd.get(), {.size = static_cast<std::uint64_t>(status.st_size)}, false, memory, is_wanted);
}

}  // namespace

std::optional<Bytes> read_file(const std::string& path, Scratch& memory) { return read_whole(path, memory, nullptr); }

std::optional<Bytes> FileReader::read(const Location& location, Scratch& memory, const IsWanted& is_wanted) {
  if (!location.part) return read_whole(location.path, memory, is_wanted);
  if (const std::shared_ptr<const UniqueFd> shard = kept_shard(location.path)) {
    return read_part(shard->get(), *location.part, true, memory, is_wanted);
  }
  const OpenTurn turn;
  UniqueFd shard(::open(location.path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!shard) return std::nullopt;
  const std::optional<Bytes> bytes = read_part(shard.get(), *location.part, true, memory, is_wanted);
  if (bytes) keep_shard(location.path, std::move(shard));
  return bytes;
}

std::shared_ptr<const UniqueFd> FileReader::kept_shard(const std::string& path) {
  const std::lock_guard lock(mutex_);
  const auto found = shards_.find(path);
  return found == shards_.end() ? nullptr : found->second;
}

void FileReader::keep_shard(const std::string& path, UniqueFd fd) {
  const std::lock_guard lock(mutex_);
  if (shards_.contains(path)) return;
  std::shared_ptr<const UniqueFd> kept = try_keep(KeptFor::kShard, fd);
  if (!kept && !shards_.empty()) {
    shards_.erase(shards_.begin());
    kept = try_keep(KeptFor::kShard, fd);
  }
  if (kept) shards_.emplace(path, std::move(kept));
}

}  // namespace stoker::dataset
