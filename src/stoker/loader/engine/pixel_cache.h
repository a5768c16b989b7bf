#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "stoker/base/image.h"
#include "stoker/base/unique_fd.h"
#include "stoker/host/usable_memory.h"
#include "stoker/loader/dataset/file_reader.h"

namespace stoker::engine {

// Decoded images, in memory that all of a user's processes on the host share. It fills once and evicts nothing: under
// shuffling no policy hits more often, and so the hit rate is the share of the dataset that fits.
// Any thread of any process may use it at any time, and may be killed in the middle.
class PixelCache {
 public:
  using MemoryGauge = std::function<std::optional<host::Capacity>()>;

  // Those who give the same `dataset` and `budget_bytes` share one cache. Throws Error.
  PixelCache(std::string_view dataset, std::uint64_t images, std::uint64_t budget_bytes,
             MemoryGauge gauge = host::usable_memory);
  PixelCache(const PixelCache&) = delete;
  PixelCache& operator=(const PixelCache&) = delete;
  ~PixelCache();

  // Changes whenever the file does. Nothing if the file cannot be reached.
  static std::optional<std::uint64_t> key_of(const dataset::Location& location);

  // Planar, read-only, and with the room around it that kernels need.
  std::optional<ImageView> find(std::uint64_t key);

  // Whether to decode the whole of an image of that size, for `keep`.
  bool has_room_for(Size size) const;
  // Does nothing if there is no room after all.
  void keep(std::uint64_t key, const ImageView& image, Scratch& memory);

  // Less than the budget if memory was short, at the start or since.
  std::uint64_t capacity_bytes() const;
  std::uint64_t used_bytes() const;
  // Of this process's calls of `find`.
  std::uint64_t hits() const { return hits_; }
  std::uint64_t misses() const { return misses_; }

 private:
  struct Header;
  struct Slot;

  void lay_out(int fd, std::uint64_t images, std::uint64_t budget_bytes) const;
  // The slot that has the key or, if none has, the empty one where it belongs.
  Slot* probe(std::uint64_t key) const;
  std::optional<std::uint64_t> reserve(std::uint64_t bytes);
  void stop_growing();

  MemoryGauge gauge_;
  UniqueFd file_;
  std::uint8_t* mapping_ = nullptr;
  std::size_t mapped_bytes_ = 0;
  Header* header_ = nullptr;
  std::atomic<std::uint64_t> hits_ = 0;
  std::atomic<std::uint64_t> misses_ = 0;
};

}  // namespace stoker::engine
