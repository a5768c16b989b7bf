#include "stoker/dataset/seek_build.h"

#include <exception>
#include <mutex>
#include <vector>

#include "stoker/base/checksum.h"
#include "stoker/base/thread_group.h"
#include "stoker/codec/decoder.h"
#include "stoker/dataset/seek_store.h"

namespace stoker::dataset {
namespace {

// Just under 2%, which leaves room for the store's header and the directory's last slots.
constexpr std::size_t kImageBytesPerTableByte = 51;

std::vector<std::uint8_t> table_for(codec::Bytes image, codec::Decoder& decoder) {
  const std::size_t allowance = image.size() / kImageBytesPerTableByte;
  if (allowance <= kSeekStoreBytesPerTable || !decoder.open(image)) return {};
  return decoder.make_seek_table(allowance - kSeekStoreBytesPerTable);
}

}  // namespace

SeekTotals build_seek_store(const std::string& path, int mode, std::uint64_t count,
                            const std::function<Location(std::uint64_t)>& location_of, int threads,
                            const std::function<void(std::uint64_t done)>& on_progress) {
  SeekStoreWriter writer(path, mode);
  FileReader reader;
  SeekTotals totals;
  std::mutex mutex;
  std::uint64_t next = 0;
  std::uint64_t done = 0;
  std::exception_ptr failure;
  const auto make_tables = [&] {
    codec::Decoder decoder;
    Scratch memory;
    std::unique_lock lock(mutex);
    try {
      while (next < count && !failure) {
        const Location location = location_of(next++);
        lock.unlock();
        const codec::Bytes image = reader.read(location, memory).value_or(codec::Bytes());
        const std::vector<std::uint8_t> table = table_for(image, decoder);
        const std::uint64_t image_checksum = checksum(image);
        lock.lock();
        writer.add(image_checksum, table);
        totals.tables += table.empty() ? 0 : 1;
        totals.image_bytes += image.size();
        on_progress(++done);
      }
    } catch (const std::exception&) {
      if (!lock) lock.lock();
      failure = std::current_exception();
    }
  };
  run_on_threads(threads, make_tables);
  if (failure) std::rethrow_exception(failure);
  totals.store_bytes = writer.finish();
  return totals;
}

}  // namespace stoker::dataset
