#include "stoker/loader/dataset/seek/seek_build.h"

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <vector>

#include "stoker/base/checksum.h"
#include "stoker/base/file.h"
#include "stoker/base/parallel.h"
#include "stoker/loader/codec/decoder.h"
#include "stoker/loader/dataset/descriptors.h"
#include "stoker/loader/dataset/file_reader.h"
#include "stoker/loader/dataset/seek/seek_store.h"

namespace stoker::dataset {
namespace {

// Just under 2%, which leaves room for the store's header and the directory's last slots.
constexpr std::size_t kImageBytesPerTableByte = 51;

// A table's points have 28 bits for an offset in bits.
constexpr std::uint64_t kMaxImageBytes = std::uint64_t{32} << 20;

// Whether a file could be a baseline JPEG, for all that its start shows.
bool may_have_table(codec::Bytes start, std::uint64_t size) {
  if (size > kMaxImageBytes || start.size() < 2 || start[0] != 0xFF || start[1] != 0xD8) return false;
  for (std::size_t at = 2; at + 4 <= start.size() && start[at] == 0xFF;
       at += 2 + (start[at + 2] << 8 | start[at + 3])) {
    const int marker = start[at + 1];
    if (marker >> 4 == 0xC && marker != 0xC4) return marker <= 0xC1;
  }
  return true;
}

std::vector<std::uint8_t> table_for(codec::Bytes image, codec::Decoder& decoder) {
  const std::size_t allowance = image.size() / kImageBytesPerTableByte;
  if (allowance <= kSeekStoreBytesPerTable || !decoder.open(image)) return {};
  return decoder.make_seek_table(allowance - kSeekStoreBytesPerTable);
}

}  // namespace

SeekTotals build_seek_store(const std::string& path, int mode, std::uint64_t count,
                            const std::function<Location(std::uint64_t)>& location_of, Progress& progress) {
  SeekStoreWriter writer(path, mode);
  FileReader reader;
  SeekTotals totals;
  std::mutex mutex;
  std::atomic<std::uint64_t> next = 0;
  const auto make_tables = [&](const Stop& stop) {
    codec::Decoder decoder;
    Scratch memory;
    for (std::uint64_t row = next++; row < count && !stop; row = next++) {
      const Location location = location_of(row);
      if (!location.part && is_stream(location.path)) continue;  // Opening a pipe would wait for ever.
      std::uint64_t passed_over = 0;
      const std::optional<codec::Bytes> file = reader.read(location, memory, [&](auto start, std::uint64_t size) {
        if (!may_have_table(start, size)) passed_over = size;
        return passed_over == 0;
      });
      if (!file) throw_if_shortage(errno);
      const codec::Bytes image = file && passed_over == 0 ? *file : codec::Bytes();
      errno = 0;
      const std::vector<std::uint8_t> table = table_for(image, decoder);
      if (table.empty()) throw_if_shortage(errno);
      const std::uint64_t image_checksum = checksum(image);
      const std::lock_guard lock(mutex);
      writer.add(image_checksum, table);
      totals.tables += table.empty() ? 0 : 1;
      totals.image_bytes += image.size() + passed_over;
    }
  };
  progress.start("making seek tables", "images");
  run_on_threads(kStorageThreads, make_tables, [&] {
    const std::uint64_t done = std::min(next.load(), count);
    progress.update(done, static_cast<double>(done) / static_cast<double>(count));
  });
  totals.store_bytes = writer.finish();
  progress.finish(count);
  return totals;
}

}  // namespace stoker::dataset
