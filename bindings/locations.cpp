#include <nanobind/stl/optional.h>

#include "bindings.h"

namespace stoker::bindings {
namespace {

// Whatever is no valid path becomes one that cannot be opened, so that Python meets the error in the batch's turn.
std::string to_path(nb::handle path) {
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(path.ptr(), static_cast<void*>(&encoded)) == 0) {
    PyErr_Clear();
    return {};
  }
  const auto bytes = nb::steal<nb::bytes>(encoded);
  return {bytes.c_str(), bytes.size()};
}

}  // namespace

dataset::Location to_location(nb::handle item) {
  if (!nb::isinstance<nb::tuple>(item) || nb::len(item) < 4) return {to_path(item)};
  return {to_path(item[0]), dataset::Location::Part{nb::cast<std::uint64_t>(item[1]), nb::cast<std::uint64_t>(item[2]),
                                                    nb::cast<std::optional<std::uint64_t>>(item[3])}};
}

}  // namespace stoker::bindings
