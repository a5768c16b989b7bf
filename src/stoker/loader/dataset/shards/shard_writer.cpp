#include "stoker/loader/dataset/shards/shard_writer.h"

#include "stoker/loader/dataset/shards/tar.h"

namespace stoker::dataset {
namespace {

constexpr std::size_t kTarEndBytes = 2 * kTarBlock;

}  // namespace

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
