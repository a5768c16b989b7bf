#pragma once

#include <optional>
#include <vector>

#include "stoker/loader/plan/pipeline.h"

// Rotations and other affine transforms of PIL images.
namespace stoker::recipes {

using namespace plan;

struct Point {
  double x = 0;
  double y = 0;
};

struct WarpStyle {
  Filter filter = Filter::kNearest;
  Colour fill{};
  std::optional<Point> centre;  // The image's own, unless given.
};

// torchvision's parameters for an affine transform.
struct Affine {
  double degrees = 0;
  Point shift;
  double scale = 1;
  Point shear_degrees;
};

void add_rotation(Draft& draft, double degrees, const WarpStyle& style, bool expand);
void add_affine(Draft& draft, Origin origin, const Affine& affine, const WarpStyle& style);

Step random_rotation(Range degrees, const WarpStyle& style, bool expand);

// `max_shift` is a share of each side. `shears` has up to two ranges of degrees, for x and then y.
Step random_affine(Origin origin, Range degrees, std::optional<Point> max_shift, std::optional<Range> scale,
                   std::vector<Range> shears, const WarpStyle& style);

}  // namespace stoker::recipes
