#include "stoker/dataset/shard_writer.h"

#include <fcntl.h>

#include <cerrno>
#include <cstdio>

#include "stoker/base/file.h"
#include "stoker/dataset/tar.h"

namespace stoker::dataset {
namespace {

constexpr std::size_t kTarEndBytes = 2 * kTarBlock;

}  // namespace

PendingFile::PendingFile(std::string temporary, std::string path)
    : temporary_(std::move(temporary)), path_(std::move(path)) {
  ::unlink(temporary_.c_str());
  fd_.reset(::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!fd_) throw FileError("write", path_, errno);
}

PendingFile::~PendingFile() { ::unlink(temporary_.c_str()); }

void PendingFile::write(std::string_view bytes) {
  if (!write_all(fd_.get(), bytes)) throw FileError("write", path_, errno);
}

void PendingFile::commit() {
  // A network mount may report a full disk only now.
  const bool is_synced = ::fdatasync(fd_.get()) == 0 || errno == EINVAL;
  if (!is_synced || ::close(fd_.release()) != 0 || std::rename(temporary_.c_str(), path_.c_str()) != 0) {
    throw FileError("write", path_, errno);
  }
}

ShardWriter::ShardWriter(const std::string& shard_path, const std::string& index_path)
    : name_(shard_path.substr(shard_path.rfind('/') + 1)),
      shard_(index_path + ".shard.tmp", shard_path),
      index_file_(index_path + ".tmp", index_path),
      index_(index_file_.fd(), index_path, Kind::kShards) {}

void ShardWriter::add(std::string_view members, Entry entry, std::uint64_t stamp) {
  shard_.write(members);
  entry.offset += std::exchange(written_, written_ + members.size());
  index_.add(entry);
  stamps_ += stamp;
}

std::uint64_t ShardWriter::bytes() const { return written_ + kTarEndBytes; }

void ShardWriter::commit() {
  shard_.write(std::string(kTarEndBytes, '\0'));
  index_.finish({.pack_stamp = stamps_, .sources = {{name_, bytes()}}});
  index_file_.commit();
  shard_.commit();
}

}  // namespace stoker::dataset
