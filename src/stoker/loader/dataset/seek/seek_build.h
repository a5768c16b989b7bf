#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "stoker/loader/dataset/file_reader.h"
#include "stoker/loader/dataset/progress.h"

namespace stoker::dataset {

struct SeekTotals {
  std::uint64_t tables = 0;
  std::uint64_t store_bytes = 0;
  std::uint64_t image_bytes = 0;
};

// Reads `count` images, and writes a store of at most 2% of their size. One that cannot be read, is not a baseline JPEG
// or is too small to gain gets no table. Throws Error.
SeekTotals build_seek_store(const std::string& path, int mode, std::uint64_t count,
                            const std::function<Location(std::uint64_t)>& location_of, Progress& progress);

}  // namespace stoker::dataset
