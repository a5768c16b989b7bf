// One row for each operation that Python records.

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "stoker/loader/plan/ops/blur.h"
#include "stoker/loader/plan/ops/convolve.h"
#include "stoker/loader/plan/ops/crop.h"
#include "stoker/loader/plan/ops/enhance.h"
#include "stoker/loader/plan/ops/flip.h"
#include "stoker/loader/plan/ops/grey.h"
#include "stoker/loader/plan/ops/map_levels.h"
#include "stoker/loader/plan/ops/pad.h"
#include "stoker/loader/plan/ops/pick_channels.h"
#include "stoker/loader/plan/ops/reduce.h"
#include "stoker/loader/plan/ops/resize.h"
#include "stoker/loader/plan/ops/shift_hue.h"
#include "stoker/loader/plan/ops/smooth.h"
#include "stoker/loader/plan/ops/tensor_blend.h"
#include "stoker/loader/plan/ops/tensor_grey.h"
#include "stoker/loader/plan/ops/tensor_hue.h"
#include "stoker/loader/plan/ops/transpose.h"
#include "stoker/loader/plan/ops/warp.h"

namespace stoker::bindings {
namespace {

using namespace plan;
using kernels::TensorApi;

// Makes the operation from its fields, in order.
template <typename Kind, typename... Fields>
Op make(Fields... fields) {
  return Kind{std::move(fields)...};
}

}  // namespace

void bind_ops(nb::module_& module) {
  nb::class_<Rect>(module, "Rect").def("__init__", [](Rect* self, int left, int top, int width, int height) {
    new (self) Rect{left, top, width, height};
  });
  nb::enum_<op::Enhance::Quality>(module, "Quality")
      .value("BRIGHTNESS", op::Enhance::kBrightness)
      .value("SATURATION", op::Enhance::kSaturation)
      .value("SHARPNESS", op::Enhance::kSharpness);
  nb::enum_<TensorApi>(module, "TensorApi").value("V1", TensorApi::kV1).value("V2", TensorApi::kV2);
  const nb::class_<Op> opaque_op(module, "Op");
  module.def("blur_op", &make<op::Blur, float, float, bool>);
  module.def("convolve_op", &make<op::Convolve, std::vector<float>, std::vector<float>>);
  module.def("crop_op", &make<op::Crop, Rect>);
  module.def("enhance_op", &make<op::Enhance, op::Enhance::Quality, float, std::uint8_t>);
  module.def("flip_op", &make<op::Flip, bool>);
  module.def("grey_op", &make<op::Grey, int>);
  module.def("map_levels_op", &make<op::MapLevels, std::array<kernels::Levels, 3>>);
  module.def("pad_op", &make<op::Pad, Margins, PadMode, Colour>);
  module.def("pick_channels_op", &make<op::PickChannels, int, std::array<int, 3>>);
  module.def("reduce_op", &make<op::Reduce, Size>);
  module.def("resize_op", &make<op::Resize, Size, Filter, Arithmetic, std::optional<std::array<float, 4>>>);
  module.def("shift_hue_op", &make<op::ShiftHue, std::uint8_t>);
  module.def("smooth_op", &make<op::Smooth>);
  module.def("tensor_blend_op", &make<op::TensorBlend, double, std::optional<float>, TensorApi>);
  module.def("tensor_grey_op", &make<op::TensorGrey, TensorApi>);
  module.def("tensor_hue_op", &make<op::TensorHue, float, TensorApi>);
  module.def("transpose_op", &make<op::Transpose>);
  module.def("warp_op", &make<op::Warp, kernels::Matrix, Filter, Colour, Size, std::optional<kernels::Tilt>>);
}

}  // namespace stoker::bindings
