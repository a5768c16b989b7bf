#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include "bindings.h"
#include "gil.h"
#include "python_draws.h"
#include "stoker/loader/plan/runner.h"

namespace stoker::bindings {
namespace {

using plan::Draft;
using plan::PassOrder;
using plan::Pipeline;
using namespace nb::literals;

plan::Runner& this_threads_runner() {
  thread_local plan::Runner runner;
  return runner;
}

codec::Bytes span_of(const nb::bytes& bytes) { return {static_cast<const std::uint8_t*>(bytes.data()), bytes.size()}; }

std::uint8_t* checked(const Pipeline& pipeline, const Draft& draft, const Destination& out) {
  if (out.nbytes() != pipeline.output_bytes(draft)) {
    throw Error("expected {} bytes for the sample, found {}", pipeline.output_bytes(draft), out.nbytes());
  }
  return static_cast<std::uint8_t*>(out.data());
}

void construct(Pipeline* self, std::vector<plan::Step> steps, int input_channels, PassOrder pass_order,
               std::optional<std::int64_t> max_file_pixels, const nb::bytes& table, int element_bytes,
               bool channels_last) {
  new (self) Pipeline{std::move(steps),
                      input_channels,
                      pass_order,
                      std::min(max_file_pixels.value_or(Draft::kMaxPixels), Draft::kMaxPixels),
                      {span_of(table).begin(), span_of(table).end()},
                      element_bytes,
                      channels_last};
  if (element_bytes == sizeof(float)) self->formulas = kernels::fit_formulas(self->table);
}

// `source` is the key of a stream, or an object that answers the draws.
Draft draw(const Pipeline& pipeline, std::pair<int, int> width_height, nb::handle source) {
  const Size size{width_height.first, width_height.second};
  if (size.pixels() == 0) throw plan::Declined("the image is empty");
  Draft draft;
  if (nb::isinstance<nb::int_>(source)) {
    plan::KeyedDraws draws(nb::cast<std::uint64_t>(source));
    pipeline.draw(size, draws, draft);
  } else {
    PythonDraws draws(source);
    pipeline.draw(size, draws, draft);
  }
  return draft;
}

void run_on_pixels(const Pipeline& pipeline, const Draft& draft, const Pixels& pixels, const Destination& out) {
  std::uint8_t* target = checked(pipeline, draft, out);
  without_gil([&] {
    this_threads_runner().take(pipeline, draft, view_of(pixels));
    this_threads_runner().finish(pipeline, draft, target);
  });
}

bool run_on_file(const Pipeline& pipeline, const Draft& draft, const nb::bytes& file, const Destination& out) {
  std::uint8_t* target = checked(pipeline, draft, out);
  const codec::Bytes bytes = span_of(file);
  bool decoded = false;
  without_gil([&] {
    plan::Runner& runner = this_threads_runner();
    decoded = runner.open(pipeline, bytes) == draft.input() && runner.decode(pipeline, draft);
    if (decoded) runner.finish(pipeline, draft, target);
  });
  return decoded;
}

std::optional<std::pair<int, int>> native_size(const nb::bytes& file) {
  const std::optional<Size> size = this_threads_runner().open({}, span_of(file));
  if (!size) return std::nullopt;
  return std::pair(size->width, size->height);
}

}  // namespace

void bind_pipeline(nb::module_& module) {
  const nb::exception<plan::Declined> declined(module, "Declined", PyExc_ValueError);
  nb::enum_<PassOrder>(module, "PassOrder")
      .value("WIDTH_FIRST", PassOrder::kWidthFirst)
      .value("HEIGHT_FIRST_IF_TALL", PassOrder::kHeightFirstIfTall)
      .value("HEIGHT_FIRST_IF_IT_SHRINKS_MORE", PassOrder::kHeightFirstIfItShrinksMore);
  nb::class_<Draft>(module, "Draft").def_prop_ro("height_width", [](const Draft& draft) {
    return std::pair(draft.size().height, draft.size().width);
  });
  nb::class_<Pipeline>(module, "Pipeline")
      .def("__init__", &construct, "steps"_a, "input_channels"_a, "pass_order"_a, "max_file_pixels"_a.none(), "table"_a,
           "element_bytes"_a, "channels_last"_a)
      .def_rw("paints_patches", &Pipeline::paints_patches)
      .def("draw", &draw, "width_height"_a, "source"_a)
      .def("run_on_pixels", &run_on_pixels, "draft"_a, "pixels"_a, "out"_a.noconvert())
      .def("run_on_file", &run_on_file, "draft"_a, "file"_a, "out"_a.noconvert(),
           "False if the file is for Pillow to decode.");
  module.def("native_size", &native_size, "The file's (width, height), or None if it is for Pillow to decode.");
  module.def("is_sure_to_decode",
             [](const nb::bytes& file) { return native_size(file) && this_threads_runner().is_sure_to_decode(); });
  module.def("derive_key", &KeyedRandom::derive);
}

}  // namespace stoker::bindings
