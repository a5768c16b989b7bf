#include "stoker/doctor/binaries/zip.h"

#include <zlib.h>

#include <algorithm>
#include <deque>
#include <optional>

#include "stoker/base/error.h"

namespace stoker::binaries {
namespace {

constexpr std::uint16_t kStored = 0;
constexpr std::uint16_t kDeflated = 8;
constexpr std::uint32_t kSeeZip64 = 0xFFFFFFFF;
constexpr std::uint64_t kMostDirectoryBytes = std::uint64_t{64} << 20;
constexpr std::uint64_t kMostMemberBytes = std::uint64_t{16} << 30;

class StoredMember final : public ByteSource {
 public:
  StoredMember(std::shared_ptr<ByteSource> file, std::uint64_t start, std::uint64_t size)
      : file_(std::move(file)), start_(start), size_(size) {}

  std::uint64_t size() const override { return size_; }

 private:
  void fill(std::uint64_t offset, std::string& bytes) override {
    bytes = file_->read(start_ + offset, bytes.size(), "a member");
  }

  std::shared_ptr<ByteSource> file_;
  std::uint64_t start_;
  std::uint64_t size_;
};

// zlib's state at some point of a member. It points back at itself, so it cannot move.
struct Inflater {
  z_stream stream{};

  Inflater() {
    if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater& other) {
    if (inflateCopy(&stream, const_cast<z_stream*>(&other.stream)) != Z_OK) throw std::bad_alloc();
    stream.avail_in = 0;
  }
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream); }
};

// Deflate can only be read forwards, and an ELF file is read from its end. So the state is saved every so often, and a
// seek starts from the last save before its goal.
class DeflatedMember final : public ByteSource {
 public:
  DeflatedMember(std::shared_ptr<ByteSource> file, std::uint64_t start, const ZipArchive::Member& member)
      : file_(std::move(file)), start_(start), packed_bytes_(member.packed_bytes), size_(member.bytes) {
    saves_.push_back(current_.emplace());
  }

  std::uint64_t size() const override { return size_; }

 private:
  static constexpr std::uint64_t kBlockBytes = 64 << 10;
  static constexpr std::uint64_t kBytesPerSave = 256 * kBlockBytes;

  std::uint64_t block_end() const { return current_->stream.total_out; }
  std::uint64_t block_start() const { return block_end() - block_.size(); }

  void fill(std::uint64_t offset, std::string& bytes) override {
    const Inflater& save = saves_[std::min<std::size_t>(offset / kBytesPerSave, saves_.size() - 1)];
    if (offset < block_start() || save.stream.total_out > block_end()) {
      current_.emplace(save);
      block_.clear();
    }
    for (std::size_t done = 0; done < bytes.size();) {
      while (offset + done >= block_end()) inflate_block();
      done += block_.copy(bytes.data() + done, bytes.size() - done, offset + done - block_start());
    }
  }

  void inflate_block() {
    z_stream& stream = current_->stream;
    block_.resize(std::min(kBlockBytes, size_ - stream.total_out));
    stream.next_out = reinterpret_cast<Bytef*>(block_.data());
    stream.avail_out = block_.size();
    while (stream.avail_out > 0) {
      if (stream.avail_in == 0) {
        const std::uint64_t length = std::min(16 * kBlockBytes, packed_bytes_ - stream.total_in);
        input_ = file_->read(start_ + stream.total_in, length, "a member");
        stream.next_in = reinterpret_cast<Bytef*>(input_.data());
        stream.avail_in = input_.size();
      }
      const int status = inflate(&stream, Z_NO_FLUSH);
      if (status == Z_MEM_ERROR) throw std::bad_alloc();
      if (status != Z_OK && stream.avail_out > 0) throw Error("its compressed data is corrupt");
    }
    if (stream.total_out == saves_.size() * kBytesPerSave) saves_.push_back(*current_);
  }

  std::shared_ptr<ByteSource> file_;
  std::uint64_t start_;
  std::uint64_t packed_bytes_;
  std::uint64_t size_;
  std::optional<Inflater> current_;
  std::deque<Inflater> saves_;
  std::string input_;
  std::string block_;
};

std::string read_directory(ByteSource& file) {
  constexpr std::size_t kEndBytes = 22;
  constexpr std::size_t kLocatorBytes = 20;
  const std::uint64_t tail_bytes = std::min<std::uint64_t>(file.size(), kLocatorBytes + kEndBytes + 0xFFFF);
  const std::string tail = file.read(file.size() - tail_bytes, tail_bytes, "its end");
  const std::size_t end = tail.size() < kEndBytes ? std::string::npos : tail.rfind("PK\5\6", tail.size() - kEndBytes);
  if (end == std::string::npos) throw Error("it is not a zip archive, or is truncated");

  std::uint64_t bytes = number_at<std::uint32_t>(tail, end + 12);
  std::uint64_t offset = number_at<std::uint32_t>(tail, end + 16);
  if (end >= kLocatorBytes && tail.compare(end - kLocatorBytes, 4, "PK\6\7") == 0) {
    const std::string end64 = file.read(number_at<std::uint64_t>(tail, end - kLocatorBytes + 8), 56, "its ZIP64 end");
    bytes = number_at<std::uint64_t>(end64, 40);
    offset = number_at<std::uint64_t>(end64, 48);
  }
  if (bytes > kMostDirectoryBytes) throw Error("its list of files is larger than {} MiB", kMostDirectoryBytes >> 20);
  return file.read(offset, bytes, "its list of files");
}

// The ZIP64 field holds, in this order, those numbers that did not fit in 32 bits.
void read_wide_numbers(std::string_view extra, ZipArchive::Member& member) {
  while (extra.size() >= 4) {
    const bool is_zip64 = number_at<std::uint16_t>(extra, 0) == 1;
    std::string_view field = extra.substr(4, number_at<std::uint16_t>(extra, 2));
    extra.remove_prefix(4 + field.size());
    for (std::uint64_t* number : {&member.bytes, &member.packed_bytes, &member.header_offset}) {
      if (!is_zip64 || *number != kSeeZip64 || field.size() < 8) continue;
      *number = number_at<std::uint64_t>(field, 0);
      field.remove_prefix(8);
    }
  }
}

}  // namespace

ZipArchive::ZipArchive(std::shared_ptr<ByteSource> file) : file_(std::move(file)) {
  constexpr std::size_t kFixedBytes = 46;
  const std::string directory = read_directory(*file_);
  for (std::string_view rest = directory; !rest.empty();) {
    if (rest.size() < kFixedBytes || !rest.starts_with("PK\1\2")) throw Error("its list of files is corrupt");
    const std::size_t name_bytes = number_at<std::uint16_t>(rest, 28);
    const std::size_t extra_bytes = number_at<std::uint16_t>(rest, 30);
    const std::size_t entry_bytes = kFixedBytes + name_bytes + extra_bytes + number_at<std::uint16_t>(rest, 32);
    if (rest.size() < entry_bytes) throw Error("its list of files is corrupt");
    Member member{.name = std::string(rest.substr(kFixedBytes, name_bytes)),
                  .method = number_at<std::uint16_t>(rest, 10),
                  .packed_bytes = number_at<std::uint32_t>(rest, 20),
                  .bytes = number_at<std::uint32_t>(rest, 24),
                  .header_offset = number_at<std::uint32_t>(rest, 42)};
    read_wide_numbers(rest.substr(kFixedBytes + name_bytes, extra_bytes), member);
    members_.push_back(std::move(member));
    rest.remove_prefix(entry_bytes);
  }
}

std::unique_ptr<ByteSource> ZipArchive::open(const Member& member) const {
  const std::string header = file_->read(member.header_offset, 30, "a member's header");
  if (!header.starts_with("PK\3\4")) throw Error("its header in the archive is corrupt");
  const std::uint64_t start = member.header_offset + header.size() + number_at<std::uint16_t>(header, 26) +
                              number_at<std::uint16_t>(header, 28);
  file_->require(start, member.packed_bytes, "a member");
  if (member.bytes > kMostMemberBytes) throw Error("it unpacks to more than {} GiB", kMostMemberBytes >> 30);
  if (member.method == kStored) return std::make_unique<StoredMember>(file_, start, member.packed_bytes);
  if (member.method == kDeflated) return std::make_unique<DeflatedMember>(file_, start, member);
  throw Error("it is packed by zip method {}, and only deflate is supported", member.method);
}

}  // namespace stoker::binaries
