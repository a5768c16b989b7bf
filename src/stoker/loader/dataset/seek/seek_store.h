#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "stoker/base/scratch.h"
#include "stoker/base/unique_fd.h"
#include "stoker/loader/codec/format.h"

// A file of seek tables (docs/reference/formats.md). Each is found by the checksum of its image's bytes, so a file that
// has changed has none, and one that was moved, copied or packed keeps its own.
namespace stoker::dataset {

// What a store takes for each table, beside the table.
inline constexpr std::size_t kSeekStoreBytesPerTable = 28;

class SeekStore {
 public:
  // Nothing if there is no such file, or it is not a store that this release can read. A wrong table gives
  // wrong pixels, so the file must also belong to this user, to root or to `images_owner`.
  static std::optional<SeekStore> open(const std::string& path, uid_t images_owner = 0);

  // Empty if the store has no table for that image, or a damaged one. For any number of threads.
  // The file stays open only once it has had a table, and while the budget of descriptors has room.
  codec::Bytes find(std::uint64_t image_checksum, Scratch& memory) const;

 private:
  struct Kept {
    std::mutex mutex;
    std::shared_ptr<const UniqueFd> file;
  };

  UniqueFd open_file() const;
  codec::Bytes find_in(int fd, std::uint64_t image_checksum, Scratch& memory) const;

  std::string path_;
  uid_t images_owner_ = 0;
  std::unique_ptr<Kept> kept_ = std::make_unique<Kept>();
  std::uint64_t directory_offset_ = 0;
  std::uint64_t home_slots_ = 0;
};

// Writes a store under a temporary name, which it removes unless `finish` succeeds. Its methods throw FileError.
class SeekStoreWriter {
 public:
  SeekStoreWriter(std::string path, int mode);
  SeekStoreWriter(const SeekStoreWriter&) = delete;
  SeekStoreWriter& operator=(const SeekStoreWriter&) = delete;
  ~SeekStoreWriter();

  void add(std::uint64_t image_checksum, codec::Bytes table);
  // Returns the store's size.
  std::uint64_t finish();

  struct Slot {
    std::uint64_t image_checksum = 0;
    std::uint64_t offset : 40 = 0;
    std::uint64_t table_bytes : 24 = 0;  // Zero in an empty slot.
  };

 private:
  void append(const void* data, std::size_t bytes);
  void flush();

  std::string path_;
  std::string temporary_path_;
  UniqueFd file_;
  std::string unwritten_;
  std::uint64_t size_ = 0;
  std::vector<Slot> slots_;
};

}  // namespace stoker::dataset
