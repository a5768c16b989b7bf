// The shared file is a header, a hash table, and the images one after another. Its pages are taken by fallocate and
// pwrite, which fail with an error where a store through the mapping would be a bus error.

#include "stoker/loader/engine/pixel_cache.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include "stoker/base/checksum.h"
#include "stoker/base/error.h"
#include "stoker/base/keyed_random.h"
#include "stoker/base/version.h"
#include "stoker/host/shared_file.h"

namespace stoker::engine {
namespace {

using Word = std::atomic<std::uint64_t>;
static_assert(Word::is_always_lock_free, "a lock would not be shared between processes");

// Kernels read a row and a little more past either end of an image. No JPEG is wider.
constexpr int kMaxWidth = 1 << 16;
constexpr std::uint64_t kMarginBytes = 2 * kMaxWidth;

// The table is sized for images of at least this, so that it stays a small part of the budget.
constexpr std::uint64_t kSmallImageBytes = 1024;

// Of the memory that is available, this much is left for the job, which has yet to reach its peak.
constexpr double kShareLeftFree = 0.25;
// The cache stops growing when less than this is left of what was available at its start.
constexpr double kShareLeftAtLeast = 0.125;
constexpr std::uint64_t kChecksWhileFilling = 64;

std::uint64_t round_up(std::uint64_t value, std::uint64_t unit) { return (value + unit - 1) / unit * unit; }

// Growing a file past this would end the process with SIGXFSZ.
std::uint64_t file_size_limit() {
  rlimit limit{};
  return ::getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

bool allocate(int fd, std::uint64_t begin, std::uint64_t end) {
  while (::fallocate(fd, 0, static_cast<off_t>(begin), static_cast<off_t>(end - begin)) != 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

}  // namespace

// Offsets count from the start of the file.
struct PixelCache::Header {
  std::uint64_t slot_count;
  std::uint64_t first_image;
  std::uint64_t least_available_bytes;
  Word limit;  // No image reaches past it.
  Word end;    // Of the images so far.
  Word slots_taken;
};

struct PixelCache::Slot {
  Word key;     // Zero while empty.
  Word offset;  // Zero until the pixels and the other fields are there.
  std::int32_t width;
  std::int32_t height;
  std::int32_t channels;
};

PixelCache::PixelCache(std::string_view dataset, std::uint64_t images, std::uint64_t budget_bytes, MemoryGauge gauge)
    : gauge_(std::move(gauge)) {
  const std::string name = fmt::format("stoker-pixels-{:016x}",
                                       checksum(fmt::format("{} {} {} {}", version(), images, budget_bytes, dataset)));
  file_ = host::open_shared_file(name, [&](int fd) { lay_out(fd, images, budget_bytes); });
  mapped_bytes_ = ::lseek(file_.get(), 0, SEEK_END);
  void* mapping = ::mmap(nullptr, mapped_bytes_, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  if (mapping == MAP_FAILED) throw FileError("map", "the pixel cache", errno);
  mapping_ = static_cast<std::uint8_t*>(mapping);
  header_ = static_cast<Header*>(mapping);
  const std::uint64_t pixels_start = header_->first_image - kMarginBytes;
  ::mprotect(mapping_ + pixels_start, mapped_bytes_ - pixels_start, PROT_READ);
  // A core dump would read every page, and so allocate those that are still unused.
  ::madvise(mapping_, mapped_bytes_, MADV_DONTDUMP);
}

PixelCache::~PixelCache() { ::munmap(mapping_, mapped_bytes_); }

void PixelCache::lay_out(int fd, std::uint64_t images, std::uint64_t budget_bytes) const {
  const std::optional<host::Capacity> memory = gauge_();
  const double available = memory ? static_cast<double>(std::max<std::int64_t>(memory->available_bytes, 0)) : 0;
  std::uint64_t bytes = std::min(budget_bytes, file_size_limit() - std::min(file_size_limit(), kMarginBytes));
  if (memory) bytes = std::min(bytes, static_cast<std::uint64_t>(available * (1 - kShareLeftFree)));
  const std::uint64_t slot_count = 2 * std::min(images, bytes / kSmallImageBytes) + 64;
  const std::uint64_t first_image = round_up(sizeof(Header) + slot_count * sizeof(Slot), kMarginBytes) + kMarginBytes;
  if (bytes <= first_image) throw Error("only {} bytes of memory can be had for it", bytes);
  const Header header{slot_count, first_image, static_cast<std::uint64_t>(available * kShareLeftAtLeast), bytes,
                      first_image};
  if (::ftruncate(fd, static_cast<off_t>(bytes + kMarginBytes)) != 0 || !allocate(fd, 0, first_image) ||
      ::pwrite(fd, &header, sizeof header, 0) != sizeof header) {
    throw FileError("allocate", "the pixel cache", errno);
  }
}

std::optional<std::uint64_t> PixelCache::key_of(const dataset::Location& location) {
  struct stat file{};
  if (::stat(location.path.c_str(), &file) != 0) return std::nullopt;
  const dataset::Location::Part part = location.part.value_or(dataset::Location::Part{});
  // Unlike the time of modification, the time of change cannot be set back.
  const std::array<std::uint64_t, 7> facts{file.st_dev,
                                           file.st_ino,
                                           static_cast<std::uint64_t>(file.st_size),
                                           static_cast<std::uint64_t>(file.st_ctim.tv_sec),
                                           static_cast<std::uint64_t>(file.st_ctim.tv_nsec),
                                           part.offset,
                                           part.size};
  // With the path, since some FUSE file systems give many files one inode number.
  std::uint64_t key = checksum(location.path);
  for (const std::uint64_t fact : facts) key = KeyedRandom::derive(key, fact);
  return std::max<std::uint64_t>(key, 1);
}

PixelCache::Slot* PixelCache::probe(std::uint64_t key) const {
  auto* slots = reinterpret_cast<Slot*>(header_ + 1);
  // `keep` leaves a quarter of the slots empty, so this ends.
  for (std::uint64_t place = key % header_->slot_count;; place = (place + 1) % header_->slot_count) {
    const std::uint64_t found = slots[place].key;
    if (found == key || found == 0) return &slots[place];
  }
}

std::optional<ImageView> PixelCache::find(std::uint64_t key) {
  const Slot& slot = *probe(key);
  const std::uint64_t offset = slot.key == key ? slot.offset.load() : 0;
  ++(offset == 0 ? misses_ : hits_);
  if (offset == 0) return std::nullopt;
  return ImageView{mapping_ + offset,
                   slot.width,
                   slot.height,
                   slot.channels,
                   1,
                   slot.width,
                   std::ptrdiff_t{slot.width} * slot.height};
}

bool PixelCache::has_room_for(Size size) const {
  return size.width <= kMaxWidth && header_->end + 3 * size.pixels() <= header_->limit &&
         header_->slots_taken < header_->slot_count / 4 * 3;
}

void PixelCache::stop_growing() { header_->limit = header_->end.load(); }

std::optional<std::uint64_t> PixelCache::reserve(std::uint64_t bytes) {
  std::uint64_t offset = header_->end;
  const std::uint64_t limit = header_->limit;
  do {
    if (offset + bytes > limit) return std::nullopt;
  } while (!header_->end.compare_exchange_weak(offset, offset + bytes));
  const std::uint64_t check_bytes = mapped_bytes_ / kChecksWhileFilling;
  if (offset / check_bytes != (offset + bytes) / check_bytes) {
    const std::optional<host::Capacity> memory = gauge_();
    if (memory && std::cmp_less(memory->available_bytes, header_->least_available_bytes)) stop_growing();
  }
  return offset;
}

void PixelCache::keep(std::uint64_t key, const ImageView& image, Scratch& memory) {
  if (!has_room_for(image.size()) || image.channels > 3) return;
  Slot* slot = nullptr;
  for (std::uint64_t found = 1; found != 0;) {
    slot = probe(key);
    found = 0;
    if (!slot->key.compare_exchange_strong(found, key) && found == key) return;
  }
  ++header_->slots_taken;
  const std::size_t bytes = image.size().pixels() * image.channels;
  const std::optional<std::uint64_t> offset = reserve(bytes);
  if (!offset) return;

  std::uint8_t* const packed = memory.reserve(bytes);
  std::uint8_t* next = packed;
  for (int c = 0; c < image.channels; ++c) {
    for (int y = 0; y < image.height; ++y, next += image.width) {
      if (image.pixel_stride == 1) {
        std::memcpy(next, image.row(y, c), image.width);
      } else {
        for (int x = 0; x < image.width; ++x) next[x] = image.at(x, y, c);
      }
    }
  }
  const std::uint64_t overrun = image.width + kRowSlack;
  if (std::cmp_not_equal(::pwrite(file_.get(), packed, bytes, static_cast<off_t>(*offset)), bytes) ||
      !allocate(file_.get(), *offset - overrun, *offset) ||
      !allocate(file_.get(), *offset + bytes, *offset + bytes + overrun)) {
    return stop_growing();
  }
  slot->width = image.width;
  slot->height = image.height;
  slot->channels = image.channels;
  slot->offset = *offset;
}

std::uint64_t PixelCache::capacity_bytes() const { return header_->limit; }

std::uint64_t PixelCache::used_bytes() const { return header_->end; }

}  // namespace stoker::engine
