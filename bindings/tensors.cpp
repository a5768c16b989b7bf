// Kernels on the memory of real tensors, each given by its `data_ptr()`.

#include <nanobind/stl/array.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "gil.h"
#include "stoker/base/error.h"
#include "stoker/loader/kernels/aten/normalize.h"
#include "stoker/loader/kernels/stream.h"

namespace stoker::bindings {
namespace {

using namespace nb::literals;

// Of the channels, the rows and the columns.
using Strides = std::array<std::ptrdiff_t, 3>;

template <typename Element = std::uint8_t>
Element* at(std::uintptr_t address) {
  return reinterpret_cast<Element*>(address);  // NOLINT(performance-no-int-to-ptr)
}

void normalize(std::uintptr_t in, std::size_t pixels, bool interleaved, const std::vector<float>& means,
               const std::vector<float>& deviations, std::uintptr_t out) {
  if (means.size() != deviations.size()) throw Error("expected a deviation for each mean");
  without_gil([&] { kernels::normalize(at<float>(in), pixels, interleaved, means, deviations, at<float>(out)); });
}

void concatenate(const std::vector<std::uintptr_t>& addresses, std::size_t bytes_each, std::uintptr_t out) {
  without_gil([&] {
    for (const std::uintptr_t in : addresses) {
      kernels::copy_past_cache(at(in), bytes_each, at(out));
      out += bytes_each;
    }
  });
}

void fill(std::uintptr_t out, std::size_t bytes, std::uint64_t pattern) {
  without_gil([&] { kernels::fill_past_cache(pattern, bytes, at(out)); });
}

void copy_words(std::array<int, 3> shape, std::uintptr_t in, Strides in_strides, std::uintptr_t out,
                Strides out_strides) {
  const auto view = [&](std::uintptr_t address, Strides strides) {
    return ImageView{at(address), shape[2], shape[1], shape[0], 4 * strides[2], 4 * strides[1], 4 * strides[0]};
  };
  without_gil([&] { kernels::copy_words_past_cache(view(in, in_strides), view(out, out_strides)); });
}

}  // namespace

void bind_tensors(nb::module_& module) {
  module.def("normalize", &normalize, "address"_a, "pixels"_a, "interleaved"_a, "means"_a, "deviations"_a,
             "out_address"_a);
  module.def("concatenate", &concatenate, "addresses"_a, "bytes_each"_a, "out_address"_a);
  module.def("fill", &fill, "out_address"_a, "bytes"_a, "pattern"_a);
  module.def("copy_words", &copy_words, "shape"_a, "address"_a, "strides"_a, "out_address"_a, "out_strides"_a);
}

}  // namespace stoker::bindings
