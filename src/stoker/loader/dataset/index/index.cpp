#include "stoker/loader/dataset/index/index.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstring>

#include "stoker/base/checksum.h"
#include "stoker/base/unique_fd.h"
#include "stoker/loader/dataset/descriptors.h"

namespace stoker::dataset {
namespace {

// No more of an index than this stays mapped. One that fits is checked whole when it is opened, in milliseconds.
constexpr std::uint64_t kMaxMappedBytes = std::uint64_t{16} << 20;
// The kernel maps 64 KiB around a fault, and a lookup has one in the table and one in the blocks.
constexpr std::uint64_t kBytesMappedByLookup = std::uint64_t{128} << 10;

std::uint64_t blocks_for(std::uint64_t entries) {
  return entries / kEntriesInBlock + (entries % kEntriesInBlock != 0 ? 1 : 0);
}

[[noreturn]] void fail(const std::string& path) { throw DamagedIndex("the index {} is damaged", path); }

class Fields {
 public:
  Fields(std::string_view bytes, const std::string& path) : unread_(bytes), path_(path) {}

  std::uint64_t number() {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64 && !unread_.empty(); shift += 7) {
      const auto byte = static_cast<unsigned char>(unread_[0]);
      unread_.remove_prefix(1);
      value |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    fail(path_);
  }

  std::string_view text() {
    const std::uint64_t size = number();
    if (size > unread_.size()) fail(path_);
    const std::string_view value = unread_.substr(0, size);
    unread_.remove_prefix(size);
    return value;
  }

  // `name` holds the one before.
  void next_name(std::string& name) {
    const std::uint64_t shared = number();
    const std::string_view rest = text();
    if (shared > name.size() || shared + rest.size() > kMaxNameBytes) fail(path_);
    name.resize(shared);
    name += rest;
  }

  std::vector<About::Named> list() {
    std::vector<About::Named> all;
    for (std::uint64_t left = number(); left > 0; --left) all.push_back({std::string(text()), number()});
    return all;
  }

  void next_entry(Kind kind, Entry& entry) {
    next_name(entry.name);
    entry.label = static_cast<std::int64_t>(number() - 1);
    if (kind != Kind::kShards) return;
    for (std::uint64_t* field : {&entry.shard, &entry.offset, &entry.size, &entry.label_size}) *field = number();
    const std::string_view sum = text();
    entry.checksum.reset();
    if (sum.size() == sizeof(std::uint64_t)) std::memcpy(&entry.checksum.emplace(), sum.data(), sum.size());
    next_name(entry.origin);
  }

 private:
  std::string_view unread_;
  const std::string& path_;
};

}  // namespace

void Index::Unmap::operator()(char* memory) const { ::munmap(memory, bytes); }

std::unique_ptr<Index> Index::open(const std::string& path) {
  const UniqueFd fd(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!fd) fail_on_file("open", path, errno);
  return std::make_unique<Index>(fd.get(), path);
}

Index::Index(int fd, std::string path) : path_(std::move(path)), memory_(nullptr, Unmap{0}) {
  if (UniqueFd copy(::fcntl(fd, F_DUPFD_CLOEXEC, 0)); copy) fd_ = try_keep(KeptFor::kIndex, copy);
  struct stat status{};
  if (::fstat(fd, &status) != 0 || ::pread(fd, &header_, sizeof(header_), 0) != sizeof(header_) ||
      !bytes_of(header_).starts_with(kIndexMagic)) {
    fail(path_);
  }
  if (header_.checksum != checksum(bytes_of(header_).substr(0, offsetof(IndexHeader, checksum)))) fail(path_);
  if (header_.version == 0 || header_.version > kIndexVersion) {
    throw DamagedIndex("the index {} has version {}, and this Stoker reads up to version {}", path_, header_.version,
                       kIndexVersion);
  }
  identity_ = {status.st_dev, status.st_ino};
  const auto bytes = static_cast<std::uint64_t>(status.st_size);
  if (header_.file_size != bytes || header_.kind > Kind::kShards || header_.table_offset > bytes ||
      blocks_for(size()) > (bytes - header_.table_offset) / sizeof(BlockRow)) {
    fail(path_);
  }
  void* memory = ::mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, fd, 0);
  if (memory == MAP_FAILED) fail_on_file("map", path_, errno);
  memory_ = {static_cast<char*>(memory), Unmap{bytes}};

  const std::uint64_t about_offset = header_.table_offset + blocks_for(size()) * sizeof(BlockRow);
  read_about({memory_.get() + about_offset, bytes - about_offset});
  if (bytes <= kMaxMappedBytes) {
    verify();
  } else {
    // Otherwise each of a cold index's first lookups would read megabytes around it.
    ::madvise(memory, bytes, MADV_RANDOM);
  }
}

void Index::read_about(std::string_view bytes) {
  if (checksum(bytes) != header_.about_checksum) fail(path_);
  Fields fields(bytes, path_);
  const std::uint64_t labels = fields.number();
  if (labels > static_cast<std::uint64_t>(Labels::kMember)) fail(path_);
  about_.labels = static_cast<Labels>(labels);
  about_.label_member = fields.text();
  about_.integer_bound = fields.number();
  about_.pack_stamp = fields.number();
  about_.classes = fields.list();
  about_.sources = fields.list();
  for (std::uint64_t left = header_.version > 1 ? fields.number() : 0; left > 0; --left) {
    const std::uint64_t reason = fields.number();
    if (reason >= LeftOut::kReasons) fail(path_);
    about_.left_out.push_back({static_cast<LeftOut::Reason>(reason), std::string(fields.text()), fields.number()});
  }
}

// Touching the mapping of a file that has been cut short, or that a network mount has lost, would be a bus error.
void Index::check_size() const {
  struct stat status{};
  // A file that has lost its name can no longer be cut.
  if (!fd_ && (::stat(path_.c_str(), &status) != 0 || identity_ != std::pair(status.st_dev, status.st_ino))) return;
  if ((fd_ && ::fstat(fd_->get(), &status) != 0) || static_cast<std::uint64_t>(status.st_size) != file_bytes())
    fail(path_);
}

std::string_view Index::block(std::uint64_t number) const {
  const auto row = [&](std::uint64_t place) {
    BlockRow found{};
    std::memcpy(&found, memory_.get() + header_.table_offset + place * sizeof(BlockRow), sizeof(found));
    return found;
  };
  const std::uint64_t start = number == 0 ? sizeof(IndexHeader) : row(number - 1).end_offset;
  const auto [end, expected] = row(number);
  if (start > end || end > header_.table_offset) fail(path_);
  const std::string_view bytes(memory_.get() + start, end - start);
  if (checksum(bytes) != expected) fail(path_);
  limit_mapped_pages(bytes.size());
  return bytes;
}

// The pages stay in the kernel's cache, shared by all. But while they are mapped, they count towards this process's
// resident size, which would seem to leak, and which some schedulers enforce.
void Index::limit_mapped_pages(std::uint64_t bytes_touched) const {
  if (file_bytes() <= kMaxMappedBytes || bytes_touched_.fetch_add(bytes_touched) + bytes_touched < kMaxMappedBytes)
    return;
  bytes_touched_ = 0;
  ::madvise(memory_.get(), file_bytes(), MADV_DONTNEED);
}

void Index::visit(std::uint64_t first, std::uint64_t end, const std::function<void(const Entry&)>& visitor) const {
  if (first > end || end > size()) throw Error("expected a sample under {}, found {}", size(), end - 1);
  check_size();
  limit_mapped_pages(kBytesMappedByLookup);
  Entry entry;
  for (std::uint64_t row = first - first % kEntriesInBlock; row < end;) {
    Fields fields(block(row / kEntriesInBlock), path_);
    entry.name.clear();
    entry.origin.clear();
    for (const std::uint64_t block_end = std::min(end, row + kEntriesInBlock); row < block_end; ++row) {
      fields.next_entry(kind(), entry);
      if (kind() == Kind::kShards && entry.shard >= about_.sources.size()) fail(path_);
      if (row >= first) visitor(entry);
    }
  }
}

Entry Index::at(std::uint64_t row) const {
  Entry found;
  visit(row, row + 1, [&](const Entry& entry) { found = entry; });
  return found;
}

void Index::verify() const {
  check_size();
  for (std::uint64_t number = 0; number < blocks_for(size()); ++number) block(number);
}

}  // namespace stoker::dataset
