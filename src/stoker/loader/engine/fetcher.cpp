#include "stoker/loader/engine/fetcher.h"

namespace stoker::engine {

void Fetcher::fetch(const dataset::Location& location, Fetched& into) {
  into.file.reset();
  into.seek_table = {};
  into.cache_key = cache_ ? PixelCache::key_of(location) : std::nullopt;
  into.pixels = into.cache_key ? cache_->find(*into.cache_key) : std::nullopt;
  if (into.pixels) return;
  try {
    into.file = reader_.read(location, into.file_memory);
    if (into.file) into.seek_table = seek_finder_.find(location, *into.file, into.table_memory);
  } catch (const std::bad_alloc&) {
    into.file.reset();
  }
}

}  // namespace stoker::engine
