#include "stoker/loader/dataset/seek/seek_store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "stoker/base/checksum.h"
#include "stoker/base/error.h"
#include "stoker/base/file.h"
#include "stoker/loader/dataset/descriptors.h"

namespace stoker::dataset {
namespace {

using Slot = SeekStoreWriter::Slot;
static_assert(sizeof(Slot) == 16);

constexpr std::array<char, 8> kMagic{'S', 'T', 'O', 'K', 'S', 'E', 'E', 'K'};
constexpr std::uint64_t kVersion = 1;

struct Header {
  std::array<char, 8> magic = kMagic;
  std::uint64_t version = kVersion;
  std::uint64_t directory_offset = 0;
  std::uint64_t home_slots = 0;
};

constexpr std::uint64_t kMaxTablesEnd = std::uint64_t{1} << 40;
constexpr std::size_t kMaxTableBytes = (1 << 24) - 1;
// A table lies this close to its home slot. One that would not is left out, which costs only speed.
constexpr std::size_t kSlotsSearched = 64;

// Grows with the checksum, so that the directory is sorted.
std::uint64_t home_slot(std::uint64_t image_checksum, std::uint64_t home_slots) {
  return static_cast<std::uint64_t>((static_cast<__uint128_t>(image_checksum) * home_slots) >> 64);
}

// Ties the table to its image, so that a damaged directory cannot lend it to another.
std::uint64_t seal(std::uint64_t image_checksum, codec::Bytes table) { return checksum(table) ^ image_checksum; }

// Stores are read, not mapped: on a network mount, one that is replaced would give a bus error.
std::size_t read_some(int fd, std::uint64_t offset, void* out, std::size_t bytes) {
  return read_at(fd, offset, out, bytes).value_or(0);
}

}  // namespace

UniqueFd SeekStore::open_file() const {
  UniqueFd file(::open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat status{};
  const bool is_trusted = file && ::fstat(file.get(), &status) == 0 &&
                          (status.st_uid == ::geteuid() || status.st_uid == 0 || status.st_uid == images_owner_);
  return is_trusted ? std::move(file) : UniqueFd();
}

std::optional<SeekStore> SeekStore::open(const std::string& path, uid_t images_owner) {
  SeekStore store;
  store.path_ = path;
  store.images_owner_ = images_owner;
  const UniqueFd file = store.open_file();
  Header header;
  if (!file || read_some(file.get(), 0, &header, sizeof header) != sizeof header || header.magic != kMagic ||
      header.version != kVersion) {
    return std::nullopt;
  }
  store.directory_offset_ = header.directory_offset;
  store.home_slots_ = header.home_slots;
  return store;
}

codec::Bytes SeekStore::find(std::uint64_t image_checksum, Scratch& memory) const {
  std::unique_lock lock(kept_->mutex);
  const std::shared_ptr<const UniqueFd> kept = kept_->file;
  lock.unlock();
  if (kept) return find_in(kept->get(), image_checksum, memory);
  const OpenTurn turn;
  UniqueFd file = open_file();
  // If the store has been replaced meanwhile, no seal fits.
  const codec::Bytes table = file ? find_in(file.get(), image_checksum, memory) : codec::Bytes();
  lock.lock();
  if (!table.empty() && !kept_->file) kept_->file = try_keep(KeptFor::kSeekStore, file);
  return table;
}

codec::Bytes SeekStore::find_in(int fd, std::uint64_t image_checksum, Scratch& memory) const {
  std::array<Slot, kSlotsSearched> slots;
  const std::uint64_t home = directory_offset_ + home_slot(image_checksum, home_slots_) * sizeof(Slot);
  const std::size_t count = read_some(fd, home, slots.data(), sizeof slots) / sizeof(Slot);
  for (const Slot& slot : std::span(slots).first(count)) {
    if (slot.image_checksum != image_checksum || slot.table_bytes == 0) continue;
    std::uint64_t stored_seal = 0;
    const std::size_t bytes = slot.table_bytes + sizeof stored_seal;
    std::uint8_t* record = memory.reserve(bytes);
    if (read_some(fd, slot.offset, record, bytes) != bytes) break;
    const codec::Bytes table(record, bytes - sizeof stored_seal);
    std::memcpy(&stored_seal, record + table.size(), sizeof stored_seal);
    return stored_seal == seal(image_checksum, table) ? table : codec::Bytes();
  }
  return {};
}

// The temporary name is always the same, so that what a killed writer left is reused rather than piled up.
SeekStoreWriter::SeekStoreWriter(std::string path, int mode) : path_(std::move(path)), temporary_path_(path_ + ".tmp") {
  struct stat held{};
  struct stat named{};
  do {
    file_.reset(::open(temporary_path_.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, mode));
    if (!file_ || ::fstat(file_.get(), &held) != 0) fail_on_file("write", temporary_path_, errno);
    ::flock(file_.get(), LOCK_EX);
    // Another writer may have finished with this file while the lock was awaited.
  } while (::stat(temporary_path_.c_str(), &named) != 0 || named.st_ino != held.st_ino);
  if (::ftruncate(file_.get(), 0) != 0) fail_on_file("write", temporary_path_, errno);
  const Header unfinished;
  append(&unfinished, sizeof unfinished);
}

SeekStoreWriter::~SeekStoreWriter() {
  if (file_) ::unlink(temporary_path_.c_str());
}

void SeekStoreWriter::append(const void* data, std::size_t bytes) {
  constexpr std::size_t kWriteBytes = 1 << 20;
  unwritten_.append(static_cast<const char*>(data), bytes);
  size_ += bytes;
  if (unwritten_.size() >= kWriteBytes) flush();
}

void SeekStoreWriter::flush() {
  if (!write_all(file_.get(), unwritten_)) fail_on_file("write", path_, errno);
  unwritten_.clear();
}

void SeekStoreWriter::add(std::uint64_t image_checksum, codec::Bytes table) {
  if (table.empty() || table.size() > kMaxTableBytes || size_ >= kMaxTablesEnd) return;
  slots_.push_back({image_checksum, size_, table.size()});
  const std::uint64_t table_seal = seal(image_checksum, table);
  append(table.data(), table.size());
  append(&table_seal, sizeof table_seal);
}

std::uint64_t SeekStoreWriter::finish() {
  std::ranges::sort(slots_, {}, &Slot::image_checksum);
  slots_.erase(std::ranges::unique(slots_, {}, &Slot::image_checksum).begin(), slots_.end());
  const Header header{.directory_offset = size_, .home_slots = slots_.size() + slots_.size() / 4};
  const Slot empty;
  std::uint64_t next = 0;
  for (const Slot& slot : slots_) {
    const std::uint64_t home = home_slot(slot.image_checksum, header.home_slots);
    if (next >= home + kSlotsSearched) continue;
    for (; next < home; ++next) append(&empty, sizeof empty);
    append(&slot, sizeof slot);
    ++next;
  }
  flush();
  if (::pwrite(file_.get(), &header, sizeof header, 0) != sizeof header || ::fsync(file_.get()) != 0 ||
      std::rename(temporary_path_.c_str(), path_.c_str()) != 0) {
    fail_on_file("write", path_, errno);
  }
  file_.reset();
  return size_;
}

}  // namespace stoker::dataset
