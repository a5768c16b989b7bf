#include "pixel_cache.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "gil.h"
#include "stoker/base/cache_size.h"
#include "stoker/loader/engine/decoding_totals.h"
#include "stoker/loader/engine/fetcher.h"

namespace stoker::bindings {
namespace {

using namespace nb::literals;
using engine::PixelCache;

void open(CacheHandle* self, std::string_view name, std::uint64_t budget_bytes) {
  without_gil([&] { new (self) CacheHandle{PixelCache::open(name, budget_bytes)}; });
  engine::keep_fitting_to_memory(self->cache);
}

std::optional<CacheHandle> join(std::string_view name, std::uint64_t budget_bytes) {
  CacheHandle found;
  without_gil([&] { found.cache = PixelCache::join(name, budget_bytes); });
  return found.cache ? std::optional(found) : std::nullopt;
}

std::optional<PixelCache::Key> status_key_of(nb::handle item) {
  const dataset::Location location = to_location(item);
  std::optional<PixelCache::Key> key;
  without_gil([&] { key = engine::status_key_of(location); });
  return key;
}

PixelCache::Key key_of(const nb::bytes& file, std::string_view decoding) {
  // An odd seed above 1 is neither that of the engine's own decoders nor that of a file's status.
  return wide_checksum({static_cast<const std::uint8_t*>(file.data()), file.size()}, checksum(decoding) | 3);
}

void keep(const CacheHandle& self, PixelCache::Key key, const Pixels& pixels) {
  without_gil([&] { self.cache->keep(key, view_of(pixels)); });
}

std::optional<nb::bytes> read_planes(const CacheHandle& self, PixelCache::Key key) {
  const std::optional<PixelCache::Entry> entry = self.cache->find(key);
  if (!entry) return std::nullopt;
  Scratch memory;
  std::optional<ImageView> image;
  without_gil([&, &found = *entry] { image = self.cache->read(found, Rect::covering(found.size), memory); });
  if (!image) return std::nullopt;
  return nb::bytes(image->data, image->size().pixels() * image->channels);
}

std::pair<std::int64_t, double> decoding_totals() {
  const engine::DecodingTotals totals = engine::decoding_totals();
  return {totals.bytes, static_cast<double>(totals.ns) / 1e9};
}

void count_decoding(std::int64_t bytes, double seconds) {
  engine::count_decoding({bytes, static_cast<std::int64_t>(seconds * 1e9)});
}

}  // namespace

void bind_pixel_cache(nb::module_& module) {
  module.def("cache_room_bytes", &cache_room_bytes, "available_bytes"_a);
  module.def("cache_bytes_to_advise", &cache_bytes_to_advise, "needed_bytes"_a, "room_bytes"_a);
  module.def("size_as_typed", &size_as_typed, "bytes"_a);
  module.def("decoding_totals", &decoding_totals, "The bytes of all images so far, and the seconds in decoders.");
  module.def("count_decoding", &count_decoding, "bytes"_a, "seconds"_a, "For what a library's own decoder did.");
  nb::class_<engine::Finds>(module, "Finds")
      .def_ro("cache_look_ups", &engine::Finds::cache_look_ups)
      .def_ro("cached", &engine::Finds::cached)
      .def_ro("seek_tables", &engine::Finds::seek_tables);
  nb::class_<PixelCache::Key>(module, "PixelKey").doc() = "What cached pixels are found by.";
  nb::class_<CacheHandle>(module, "PixelCache")
      .def("__init__", &open, "name"_a, "budget_bytes"_a)
      .def_static("join", &join, "name"_a, "budget_bytes"_a)
      .def_static("status_key_of", &status_key_of, "item"_a)
      .def_static("key_of", &key_of, "file"_a, "decoding"_a, "For what a library's own decoder makes of the file.")
      .def("keep", &keep, "key"_a, "pixels"_a)
      .def("read_planes", &read_planes, "key"_a)
      .def("has_room_for", [](const CacheHandle& self, int bytes) { return self.cache->has_room_for({bytes, 1}, 1); })
      .def_prop_ro("capacity_bytes", [](const CacheHandle& self) { return self.cache->capacity_bytes(); })
      .def_prop_ro("used_bytes", [](const CacheHandle& self) { return self.cache->used_bytes(); });
}

}  // namespace stoker::bindings
