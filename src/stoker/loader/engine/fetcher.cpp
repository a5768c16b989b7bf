#include "stoker/loader/engine/fetcher.h"

#include <sys/resource.h>

#include "stoker/base/clock.h"

namespace stoker::engine {
namespace {

constexpr std::int64_t kSlowReadNs = 200'000;

// Tells a thread that slept from one that was only preempted.
long times_blocked() {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

}  // namespace

bool Fetcher::fetch_and_tell_if_blocked(const dataset::Location& location, Fetched& into) {
  const std::int64_t start_ns = monotonic_ns();
  const long blocked_before = times_blocked();
  fetch(location, into);
  return monotonic_ns() - start_ns > kSlowReadNs && times_blocked() != blocked_before;
}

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
