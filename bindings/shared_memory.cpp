// Python's own mmap holds a descriptor for as long as it lives, and a job has few to spare.

#include <malloc.h>
#include <nanobind/stl/string.h>
#include <sys/mman.h>

#include "bindings.h"
#include "stoker/host/shared_file.h"

namespace stoker::bindings {
namespace {

using namespace nb::literals;

[[noreturn]] void raise_os_error() {
  PyErr_SetFromErrno(PyExc_OSError);
  throw nb::python_error();
}

int make_memory_file(const std::string& name) {
  const int fd = host::make_memory_file(name).release();
  if (fd < 0) raise_os_error();
  return fd;
}

ByteArray map_shared(int fd, std::size_t bytes) {
  void* data = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (data == MAP_FAILED) raise_os_error();
  const auto unmap = [bytes](std::uint8_t* mapped) { ::munmap(mapped, bytes); };
  return to_array(std::shared_ptr<std::uint8_t>(static_cast<std::uint8_t*>(data), unmap), bytes);
}

// MADV_POPULATE_WRITE, which older headers lack and older kernels refuse.
constexpr int kPopulateForWriting = 23;

}  // namespace

void bind_shared_memory(nb::module_& module) {
  module.def("make_memory_file", &make_memory_file, "name"_a);
  module.def("trim_heap", [] { ::malloc_trim(0); });
  module.def("map_shared", &map_shared, "fd"_a, "bytes"_a);
  module.def(
      "populate_pages", [](const Destination& pages) { ::madvise(pages.data(), pages.nbytes(), kPopulateForWriting); },
      "pages"_a.noconvert(), "One call, instead of a fault for each page.");
  module.def(
      "discard_pages", [](const Destination& pages) { ::madvise(pages.data(), pages.nbytes(), MADV_REMOVE); },
      "pages"_a.noconvert(), "Gives shared pages back to the system, for every process that maps them.");
}

}  // namespace stoker::bindings
