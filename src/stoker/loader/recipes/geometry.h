#pragma once

#include <optional>
#include <vector>

#include "stoker/loader/plan/ops/pad.h"
#include "stoker/loader/plan/pipeline.h"

// Resizing, cropping, padding and flipping.
namespace stoker::recipes {

using namespace plan;

struct Padding {
  Margins margins;  // A negative margin crops.
  PadMode mode = PadMode::kConstant;
  Colour fill{};
  // On a tensor, torchvision reflects no further than the image's own size.
  bool on_tensor = false;
};

Step resize(Size size, Filter filter, Arithmetic arithmetic);

// Keeps the aspect ratio. At least one of the sides is given.
Step resize_short_side(std::optional<int> short_side, std::optional<int> max_long_side, Filter filter,
                       Arithmetic arithmetic);

Step center_crop(Size size);
Step random_crop(Origin origin, Size size, const Padding& padding, bool pad_if_needed);

// With several filters, one is drawn for each image.
Step random_resized_crop(Origin origin, Size size, Range scale, Range ratio, std::vector<Filter> filters,
                         Arithmetic arithmetic);

Step pad(const Padding& padding);
Step random_flip(bool horizontal, double probability);

// The sides of a rectangle with that area and ratio of width to height.
Size size_of_area(double area, double aspect);

// An aspect ratio for such a rectangle.
double draw_aspect(double area, Range ratio, Draws& draws);

// Python's round().
int round_half_even(double value);

}  // namespace stoker::recipes
