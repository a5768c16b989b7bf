// The input is read as a store of seek tables, and as one table: a planted store can hold any, with a valid seal.

#include <fmt/format.h>
#include <sys/mman.h>

#include <cstring>

#include "stoker/base/file.h"
#include "stoker/loader/codec/decoder.h"
#include "stoker/loader/dataset/seek/seek_store.h"
#include "support/pictures.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace stoker;
  static const std::array<std::string, 3> images{
      test::noisy_jpeg({40, 24}, 1, {.quality = 30}), test::noisy_jpeg({40, 24}, 2, {.quality = 30}, 1),
      test::noisy_jpeg({80, 48}, 3, {.quality = 5, .sampling = {2, 2}, .restart_interval = 4})};
  static codec::Decoder decoder;
  for (const std::string& image : images) {
    Scratch memory;
    decoder.open(test::bytes_of(image));
    decoder.use_seek_table({data, size});
    decoder.decode({18, 10, 20, 12}, memory);
  }

  const UniqueFd file(::memfd_create("store", 0));
  write_all(file.get(), {reinterpret_cast<const char*>(data), size});
  if (const auto store = dataset::SeekStore::open(fmt::format("/proc/self/fd/{}", file.get()))) {
    // The last slot's checksum, so that look-ups succeed as well as fail.
    std::uint64_t wanted = 0;
    std::memcpy(&wanted, data + size - 16, sizeof wanted);
    Scratch memory;
    if (store->find(wanted, memory).size() > size) std::abort();
  }
  return 0;
}
