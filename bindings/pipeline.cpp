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
                      element_bytes == 1,
                      channels_last};
  for (std::size_t at = 0; at < self->table.size(); ++at) self->keeps_levels &= self->table[at] == at % 256;
  if (element_bytes == sizeof(float)) self->formulas = kernels::fit_formulas(self->table);
}

void construct_draft(Draft* self, std::pair<int, int> width_height, int channels, const std::vector<plan::Op>& ops) {
  Draft draft;
  draft.reset({width_height.first, width_height.second}, channels);
  if (draft.size().pixels() <= 0) throw plan::Declined("the image is empty");
  for (const plan::Op& op : ops) draft.add(op);
  new (self) Draft(std::move(draft));
}

Draft draw(const Pipeline& pipeline, std::pair<int, int> width_height, std::uint64_t key) {
  const Size size{width_height.first, width_height.second};
  if (size.pixels() == 0) throw plan::Declined("the image is empty");
  Draft draft;
  plan::KeyedDraws draws(key);
  pipeline.draw(size, draws, draft);
  return draft;
}

void extend(const Pipeline& pipeline, Draft& draft, nb::handle source) {
  PythonDraws draws(source);
  pipeline.extend(draft, draws);
}

// What a trial compares with torch's own draws.
std::vector<double> sample_draws(nb::handle source, const std::vector<std::pair<double, double>>& ranges) {
  PythonDraws draws(source);
  std::vector<double> drawn;
  for (const auto& [low, high] : ranges) {
    drawn.insert(drawn.end(),
                 {draws.rand(), draws.uniform({low, high}), draws.log_uniform({low, high}, std::equal_to<>())});
    drawn.push_back(draws.randint(static_cast<int>(high) + 1));
    for (const int place : draws.permutation()) drawn.push_back(place);
  }
  return drawn;
}

void run_on_pixels(const Pipeline& pipeline, const Draft& draft, const Pixels& pixels, const Destination& out) {
  std::uint8_t* target = checked(pipeline, draft, out);
  without_gil([&] {
    this_threads_runner().take(pipeline, draft, view_of(pixels));
    this_threads_runner().finish(pipeline, draft, target);
  });
}

}  // namespace

plan::Runner& this_threads_runner() {
  thread_local plan::Runner runner;
  return runner;
}

void bind_pipeline(nb::module_& module) {
  const nb::exception<plan::Declined> declined(module, "Declined", PyExc_ValueError);
  nb::enum_<PassOrder>(module, "PassOrder")
      .value("WIDTH_FIRST", PassOrder::kWidthFirst)
      .value("HEIGHT_FIRST_IF_TALL", PassOrder::kHeightFirstIfTall)
      .value("HEIGHT_FIRST_IF_IT_SHRINKS_MORE", PassOrder::kHeightFirstIfItShrinksMore);
  nb::class_<Draft>(module, "Draft")
      .def("__init__", &construct_draft, "width_height"_a, "channels"_a, "ops"_a)
      .def_prop_ro("keeps_info", &Draft::keeps_info)
      .def_prop_ro("ops",
                   [](const Draft& draft) {
                     std::vector<plan::Op> ops;
                     for (const Draft::Stage& stage : draft.stages()) ops.push_back(stage.op);
                     return ops;
                   })
      .def_prop_ro("height_width",
                   [](const Draft& draft) { return std::pair(draft.size().height, draft.size().width); });
  nb::class_<Pipeline>(module, "Pipeline")
      .def("__init__", &construct, "steps"_a, "input_channels"_a, "pass_order"_a, "max_file_pixels"_a.none(), "table"_a,
           "element_bytes"_a, "channels_last"_a)
      .def_rw("paints_patches", &Pipeline::paints_patches)
      .def("draw", &draw, "width_height"_a, "key"_a)
      .def("run_on_pixels", &run_on_pixels, "draft"_a, "pixels"_a, "out"_a.noconvert())
      .def("extend", &extend, "draft"_a, "draws"_a,
           "Adds the steps' operations, with draws from the job's generators.");
  module.def("sample_draws", &sample_draws, "draws"_a, "ranges"_a);
  module.def("derive_key", &KeyedRandom::derive);
}

}  // namespace stoker::bindings
