#include "stoker/cli/seek_tables.h"

#include "stoker/base/text.h"
#include "stoker/cli/open_dataset.h"
#include "stoker/loader/dataset/seek/seek_build.h"

namespace stoker::cli {

std::string write_seek_tables(const dataset::Dataset& samples, const std::string& path, int mode,
                              dataset::Progress& progress) {
  const auto [tables, store_bytes, image_bytes] = dataset::build_seek_store(
      path, mode, samples.size(), [&](std::uint64_t row) { return samples.location(row); }, progress);
  if (tables == 0) return "seek tables: none; only baseline JPEG files of a few KB or more can have one\n";
  return fmt::format("seek tables: {} ({} for {}, {:.2f}% of the images' size)\n", printable(path),
                     format_bytes(store_bytes), counted(tables, "image", "images"),
                     100.0 * static_cast<double>(store_bytes) / static_cast<double>(image_bytes));
}

}  // namespace stoker::cli
