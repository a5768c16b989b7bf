#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "stoker/loader/recipes/colour.h"
#include "stoker/loader/recipes/containers.h"
#include "stoker/loader/recipes/erasing.h"
#include "stoker/loader/recipes/geometry.h"
#include "stoker/loader/recipes/policies.h"

namespace stoker::bindings {
namespace {

using namespace plan;
using namespace recipes;
using namespace nb::literals;

// The constructor of a plain struct, from its fields in order.
template <typename Struct, typename... Fields>
auto from_fields() {
  return [](Struct* self, Fields... fields) { new (self) Struct{std::move(fields)...}; };
}

void bind_enums(nb::module_& module) {
  nb::enum_<Origin>(module, "Origin").value("V1", Origin::kV1).value("V2", Origin::kV2).value("TIMM", Origin::kTimm);
  nb::enum_<Arithmetic>(module, "Arithmetic").value("PILLOW", Arithmetic::kPillow).value("ATEN", Arithmetic::kAten);
  nb::enum_<Filter>(module, "Filter")
      .value("NEAREST", Filter::kNearest)
      .value("NEAREST_EXACT", Filter::kNearestExact)
      .value("BILINEAR", Filter::kBilinear)
      .value("BICUBIC", Filter::kBicubic)
      .value("LANCZOS", Filter::kLanczos)
      .value("BOX", Filter::kBox)
      .value("HAMMING", Filter::kHamming)
      .value("MKS2013", Filter::kMagicSharp2013)
      .value("MKS2021", Filter::kMagicSharp2021);
  nb::enum_<PadMode>(module, "PadMode")
      .value("CONSTANT", PadMode::kConstant)
      .value("EDGE", PadMode::kEdge)
      .value("REFLECT", PadMode::kReflect)
      .value("SYMMETRIC", PadMode::kSymmetric);
  nb::enum_<EraseFill>(module, "EraseFill")
      .value("CONSTANT", EraseFill::kConstant)
      .value("NOISE_PER_CHANNEL", EraseFill::kNoisePerChannel)
      .value("NOISE_PER_PIXEL", EraseFill::kNoisePerPixel);
  // Spelt as torchvision and timm spell them.
  nb::enum_<Effect>(module, "Effect")
      .value("Identity", Effect::kIdentity)
      .value("ShearX", Effect::kShearX)
      .value("ShearY", Effect::kShearY)
      .value("TranslateX", Effect::kTranslateX)
      .value("TranslateY", Effect::kTranslateY)
      .value("Rotate", Effect::kRotate)
      .value("Brightness", Effect::kBrightness)
      .value("Color", Effect::kColor)
      .value("Contrast", Effect::kContrast)
      .value("Sharpness", Effect::kSharpness)
      .value("Posterize", Effect::kPosterize)
      .value("Solarize", Effect::kSolarize)
      .value("SolarizeAdd", Effect::kSolarizeAdd)
      .value("AutoContrast", Effect::kAutoContrast)
      .value("Equalize", Effect::kEqualize)
      .value("Invert", Effect::kInvert);
}

void bind_parameters(nb::module_& module) {
  nb::class_<Size>(module, "Size").def("__init__", from_fields<Size, int, int>(), "width"_a, "height"_a);
  nb::class_<Range>(module, "Range").def("__init__", from_fields<Range, double, double>());
  nb::class_<Point>(module, "Point").def("__init__", from_fields<Point, double, double>());
  nb::class_<Margins>(module, "Margins").def("__init__", from_fields<Margins, int, int, int, int>());
  nb::class_<Padding>(module, "Padding").def("__init__", from_fields<Padding, Margins, PadMode, Colour, bool>());
  nb::class_<WarpStyle>(module, "WarpStyle")
      .def("__init__", from_fields<WarpStyle, Filter, Colour, std::optional<Point>>(), "filter"_a, "fill"_a,
           "centre"_a = nb::none());
  nb::class_<PolicyOp>(module, "PolicyOp")
      .def("__init__", from_fields<PolicyOp, Effect, std::vector<double>, bool, double>());
  nb::class_<SubPolicyOp>(module, "SubPolicyOp").def("__init__", from_fields<SubPolicyOp, PolicyOp, double, int>());
  nb::class_<Erasing>(module, "Erasing")
      .def("__init__", from_fields<Erasing, double, Range, Range, EraseFill, std::vector<std::uint8_t>, int, int>());
  const TimmOp plain;
  nb::class_<TimmOp>(module, "TimmOp")
      .def("__init__",
           from_fields<TimmOp, Effect, double, double, double, double, double, bool, double, bool, double, double,
                       double, bool, std::vector<Filter>, Colour>(),
           "effect"_a, "probability"_a, "level"_a, "level_deviation"_a, "max_level"_a, "gain"_a = plain.gain,
           "whole"_a = plain.whole, "cap"_a = plain.cap, "is_signed"_a = plain.is_signed, "offset"_a = plain.offset,
           "sign"_a = plain.sign, "floor"_a = plain.floor, "relative"_a = plain.relative, nb::kw_only(), "filters"_a,
           "fill"_a);
}

}  // namespace

void bind_steps(nb::module_& module) {
  bind_enums(module);
  bind_parameters(module);
  const nb::class_<Step> opaque_step(module, "Step");
  module.def("resize", &resize);
  module.def("resize_short_side", &resize_short_side, "short_side"_a.none(), "max_long_side"_a.none(), "filter"_a,
             "arithmetic"_a);
  module.def("center_crop", &center_crop);
  module.def("random_crop", &random_crop);
  module.def("random_resized_crop", &random_resized_crop);
  module.def("pad", &pad);
  module.def("random_flip", &random_flip);
  module.def("random_rotation", &random_rotation);
  module.def("random_affine", &random_affine, "origin"_a, "degrees"_a, "max_shift"_a.none(), "scale"_a.none(),
             "shears"_a, "style"_a);
  module.def("color_jitter", &color_jitter, "brightness"_a.none(), "contrast"_a.none(), "saturation"_a.none(),
             "hue"_a.none());
  module.def("grayscale", &grayscale);
  module.def("random_grayscale", &random_grayscale);
  module.def("sequence", &sequence);
  module.def("random_apply", &random_apply);
  module.def("random_choice", &random_choice);
  module.def("random_picks", &random_picks);
  module.def("rand_augment", &rand_augment);
  module.def("trivial_augment", &trivial_augment);
  module.def("auto_augment", &auto_augment);
  module.def("timm_op", &timm_op);
  module.def("random_erasing", &random_erasing);
}

}  // namespace stoker::bindings
