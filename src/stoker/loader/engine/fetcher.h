#pragma once

#include <memory>
#include <optional>

#include "stoker/loader/dataset/file_reader.h"
#include "stoker/loader/dataset/seek/seek_finder.h"
#include "stoker/loader/engine/pixel_cache.h"

namespace stoker::engine {

// All that a sample needs from storage: its cached pixels, or its bytes, or neither if they cannot be read.
struct Fetched {
  std::optional<ImageView> pixels;
  std::optional<codec::Bytes> file;
  codec::Bytes seek_table;
  std::optional<std::uint64_t> cache_key;

  Scratch file_memory;
  Scratch table_memory;

  std::size_t bytes() const { return file ? file->size() : 0; }
};

// Does whatever may wait on storage, for any number of threads.
class Fetcher {
 public:
  explicit Fetcher(std::shared_ptr<PixelCache> cache) : cache_(std::move(cache)) {}

  // Reuses the memory of `into`.
  void fetch(const dataset::Location& location, Fetched& into);

  // The same, and true if it slept on storage for long enough that reading ahead would pay.
  bool fetch_and_tell_if_blocked(const dataset::Location& location, Fetched& into);

  // For bytes that were read elsewhere.
  codec::Bytes seek_table_for(codec::Bytes file, Scratch& memory) { return seek_finder_.find({}, file, memory); }

  PixelCache* cache() const { return cache_.get(); }

 private:
  std::shared_ptr<PixelCache> cache_;
  dataset::FileReader reader_;
  dataset::SeekFinder seek_finder_;
};

}  // namespace stoker::engine
