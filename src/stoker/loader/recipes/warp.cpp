// The last bit of a matrix can move a pixel, so each is computed in its original's order of operations.

#include "stoker/loader/recipes/warp.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numbers>
#include <utility>

#include "stoker/loader/plan/ops/flip.h"
#include "stoker/loader/plan/ops/warp.h"
#include "stoker/loader/recipes/geometry.h"

namespace stoker::recipes {
namespace {

using kernels::Matrix;

double radians(double degrees) { return degrees * (std::numbers::pi / 180); }

// Python's round(value, 15), which goes through decimal text.
double round_to_15_places(double value) {
  std::array<char, 32> text;
  const char* end = std::to_chars(text.begin(), text.end(), value, std::chars_format::fixed, 15).ptr;
  std::from_chars(text.begin(), end, value);
  return value;
}

Point map(const Matrix& m, double x, double y) { return {m[0] * x + m[1] * y + m[2], m[3] * x + m[4] * y + m[5]}; }

Point centre_of(const Draft& draft, const WarpStyle& style) {
  return style.centre.value_or(Point{draft.size().width / 2.0, draft.size().height / 2.0});
}

// Pillow moves whole pixels for quarter turns about the middle.
bool add_exact_turn(Draft& draft, double degrees, bool expand) {
  const auto [width, height] = draft.size();
  if (degrees == 180) {
    draft.add(op::Flip{true});
    draft.add(op::Flip{false});
  } else if ((degrees == 90 || degrees == 270) && (expand || width == height)) {
    const Matrix left{0, -1, static_cast<double>(width), 1, 0, 0};
    const Matrix right{0, 1, 0, -1, 0, static_cast<double>(height)};
    draft.add(op::Warp{degrees == 90 ? left : right, Filter::kNearest, {}, {height, width}});
  } else {
    return degrees == 0;
  }
  return true;
}

// Grows the canvas to hold every corner.
Size expand_canvas(Matrix& m, Size size) {
  const std::array corners{map(m, 0, 0), map(m, size.width, 0), map(m, size.width, size.height),
                           map(m, 0, size.height)};
  const auto extent = [&](double Point::* axis) {
    const auto [low, high] = std::minmax({corners[0].*axis, corners[1].*axis, corners[2].*axis, corners[3].*axis});
    return static_cast<int>(std::ceil(high) - std::floor(low));
  };
  const Size grown{extent(&Point::x), extent(&Point::y)};
  const Point origin = map(m, -(grown.width - size.width) / 2.0, -(grown.height - size.height) / 2.0);
  m[2] = origin.x;
  m[5] = origin.y;
  return grown;
}

}  // namespace

void add_rotation(Draft& draft, double degrees, const WarpStyle& style, bool expand) {
  degrees = std::fmod(degrees, 360);
  if (degrees < 0) degrees += 360;
  if (!style.centre && add_exact_turn(draft, degrees, expand)) return;
  const double cosine = round_to_15_places(std::cos(-radians(degrees)));
  const double sine = round_to_15_places(std::sin(-radians(degrees)));
  Matrix m{cosine, sine, 0, -sine, cosine, 0};
  const Point centre = centre_of(draft, style);
  const Point turned = map(m, -centre.x, -centre.y);
  m[2] = turned.x + centre.x;
  m[5] = turned.y + centre.y;
  const Size size = expand ? expand_canvas(m, draft.size()) : draft.size();
  draft.add(op::Warp{m, style.filter, style.fill, size});
}

void add_affine(Draft& draft, Origin origin, const Affine& affine, const WarpStyle& style) {
  const double turn = radians(affine.degrees);
  const double tan_x = std::tan(radians(affine.shear_degrees.x));
  const double shear_y = radians(affine.shear_degrees.y);
  const double cos_y = std::cos(shear_y);
  const double cosine = std::cos(turn - shear_y);
  const double sine = std::sin(turn - shear_y);
  const bool v1 = origin == Origin::kV1;
  const double a = cosine / cos_y;
  const double c = sine / cos_y;
  const double b = v1 ? -cosine * tan_x / cos_y - std::sin(turn) : -(a * tan_x + std::sin(turn));
  const double d = v1 ? -sine * tan_x / cos_y + std::cos(turn) : std::cos(turn) - c * tan_x;
  Matrix m{d / affine.scale, -b / affine.scale, 0, -c / affine.scale, a / affine.scale, 0};
  const Point centre = centre_of(draft, style);
  const Point moved{centre.x + affine.shift.x, centre.y + affine.shift.y};
  const auto offset = [&](double from, double per_x, double per_y) {
    return v1 ? per_x * -moved.x + per_y * -moved.y + from : from - per_x * moved.x - per_y * moved.y;
  };
  m[2] = offset(centre.x, m[0], m[1]);
  m[5] = offset(centre.y, m[3], m[4]);
  draft.add(op::Warp{m, style.filter, style.fill, draft.size()});
}

Step random_rotation(Range degrees, const WarpStyle& style, bool expand) {
  return [=](Draft& draft, Draws& draws) { add_rotation(draft, draws.uniform(degrees), style, expand); };
}

Step random_affine(Origin origin, Range degrees, std::optional<Point> max_shift, std::optional<Range> scale,
                   std::vector<Range> shears, const WarpStyle& style) {
  return [=, shears = std::move(shears)](Draft& draft, Draws& draws) {
    Affine affine{draws.uniform(degrees)};
    if (max_shift) {
      const auto shift = [&](double reach) { return round_half_even(draws.uniform({-reach, reach})); };
      affine.shift.x = shift(max_shift->x * draft.size().width);
      affine.shift.y = shift(max_shift->y * draft.size().height);
    }
    if (scale) affine.scale = draws.uniform(*scale);
    if (!shears.empty()) affine.shear_degrees.x = draws.uniform(shears[0]);
    if (shears.size() > 1) affine.shear_degrees.y = draws.uniform(shears[1]);
    add_affine(draft, origin, affine, style);
  };
}

}  // namespace stoker::recipes
