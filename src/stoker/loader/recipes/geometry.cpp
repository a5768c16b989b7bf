#include "stoker/loader/recipes/geometry.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "stoker/loader/plan/ops/crop.h"
#include "stoker/loader/plan/ops/flip.h"
#include "stoker/loader/plan/ops/resize.h"

namespace stoker::recipes {
namespace {

constexpr double kLargestSide = 1 << 30;

int truncated(double side) { return static_cast<int>(std::min(side, kLargestSide)); }

void add_resize(Draft& draft, Size size, Filter filter, Arithmetic arithmetic) {
  if (size != draft.size()) draft.add(op::Resize{size, filter, arithmetic});
}

void add_padding(Draft& draft, Margins m, const Padding& style) {
  const Margins cut{std::max(-m.left, 0), std::max(-m.top, 0), std::max(-m.right, 0), std::max(-m.bottom, 0)};
  if (cut.left + cut.top + cut.right + cut.bottom > 0) {
    const Size size = draft.size();
    draft.add(op::Crop{{cut.left, cut.top, size.width - cut.left - cut.right, size.height - cut.top - cut.bottom}});
    m = {m.left + cut.left, m.top + cut.top, m.right + cut.right, m.bottom + cut.bottom};
  }
  if (m.left + m.top + m.right + m.bottom == 0) return;
  const bool mirrors = style.mode == PadMode::kReflect || style.mode == PadMode::kSymmetric;
  if (style.on_tensor && mirrors &&
      (std::max(m.left, m.right) >= draft.size().width || std::max(m.top, m.bottom) >= draft.size().height)) {
    throw Declined("the padding is wider than the tensor that it reflects");
  }
  draft.add(op::Pad{m, style.mode, style.fill});
}

// The largest central crop whose aspect ratio is in the range.
Rect central_crop(Size image, Range ratio) {
  const auto [narrowest, widest] = std::minmax(ratio.low, ratio.high);
  const double own_ratio = static_cast<double>(image.width) / image.height;
  Size size = image;
  if (own_ratio < narrowest) size.height = round_half_even(image.width / narrowest);
  if (own_ratio > widest) size.width = round_half_even(image.height * widest);
  return {(image.width - size.width) / 2, (image.height - size.height) / 2, size.width, size.height};
}

Rect draw_crop(Origin origin, Size image, Range scale, Range ratio, Draws& draws) {
  const bool timm = origin == Origin::kTimm;
  const auto offset = [&](int room) { return timm ? draws.python_below(room + 1) : draws.randint(room + 1); };
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area =
        static_cast<double>(image.pixels()) * (timm ? draws.python_uniform(scale) : draws.uniform(scale));
    const double aspect = timm ? std::exp(draws.python_uniform({std::log(ratio.low), std::log(ratio.high)}))
                               : draw_aspect(area, ratio, draws);
    const auto [width, height] = size_of_area(area, aspect);
    if (width > image.width || height > image.height || (!timm && (width == 0 || height == 0))) continue;
    const int top = offset(image.height - height);
    return {offset(image.width - width), top, width, height};
  }
  return central_crop(image, ratio);
}

}  // namespace

int round_half_even(double value) {
  return static_cast<int>(std::nearbyint(std::clamp(value, -kLargestSide, kLargestSide)));
}

Size size_of_area(double area, double aspect) {
  return {round_half_even(std::sqrt(area * aspect)), round_half_even(std::sqrt(area / aspect))};
}

double draw_aspect(double area, Range ratio, Draws& draws) {
  return draws.log_uniform(
      ratio, [area](double low, double high) { return size_of_area(area, low) == size_of_area(area, high); });
}

Step resize(Size size, Filter filter, Arithmetic arithmetic) {
  return [=](Draft& draft, Draws&) { add_resize(draft, size, filter, arithmetic); };
}

Step resize_short_side(std::optional<int> short_side, std::optional<int> max_long_side, Filter filter,
                       Arithmetic arithmetic) {
  return [=](Draft& draft, Draws&) {
    const Size image = draft.size();
    int shorter = std::min(image.width, image.height);
    int longer = std::max(image.width, image.height);
    if (short_side) {
      longer = truncated(static_cast<double>(*short_side) * longer / shorter);
      shorter = *short_side;
    }
    if (max_long_side && (!short_side || longer > *max_long_side)) {
      shorter = truncated(static_cast<double>(*max_long_side) * shorter / longer);
      longer = *max_long_side;
    }
    add_resize(draft, image.width <= image.height ? Size{shorter, longer} : Size{longer, shorter}, filter, arithmetic);
  };
}

Step center_crop(Size size) {
  return [=](Draft& draft, Draws&) {
    const int columns = std::max(size.width - draft.size().width, 0);
    const int rows = std::max(size.height - draft.size().height, 0);
    add_padding(draft, {columns / 2, rows / 2, (columns + 1) / 2, (rows + 1) / 2}, {});
    draft.add(op::Crop{{round_half_even((draft.size().width - size.width) / 2.0),
                        round_half_even((draft.size().height - size.height) / 2.0), size.width, size.height}});
  };
}

Step random_crop(Origin origin, Size size, const Padding& padding, bool pad_if_needed) {
  return [=](Draft& draft, Draws& draws) {
    const Margins& m = padding.margins;
    const auto lacking = [&](int wanted, int present) { return pad_if_needed ? std::max(wanted - present, 0) : 0; };
    const int columns = lacking(size.width, draft.size().width + m.left + m.right);
    const int rows = lacking(size.height, draft.size().height + m.top + m.bottom);
    // Padding twice reflects the first padding, so the two versions give different borders.
    if (origin == Origin::kV1) {
      add_padding(draft, m, padding);
      add_padding(draft, {columns, 0, columns, 0}, padding);
      add_padding(draft, {0, rows, 0, rows}, padding);
    } else {
      add_padding(draft, {m.left + columns, m.top + rows, m.right + columns, m.bottom + rows}, padding);
    }
    const Size room{draft.size().width - size.width, draft.size().height - size.height};
    if (room.width < 0 || room.height < 0) throw Declined("the crop is larger than the image");
    const auto offset = [&](int here) {
      const bool drawn = origin == Origin::kV1 ? room != Size{} : here > 0;
      return drawn ? draws.randint(here + 1) : 0;
    };
    const int top = offset(room.height);
    draft.add(op::Crop{{offset(room.width), top, size.width, size.height}});
  };
}

Step random_resized_crop(Origin origin, Size size, Range scale, Range ratio, std::vector<Filter> filters,
                         Arithmetic arithmetic) {
  return [=, filters = std::move(filters)](Draft& draft, Draws& draws) {
    draft.add(op::Crop{draw_crop(origin, draft.size(), scale, ratio, draws)});
    const int count = static_cast<int>(filters.size());
    add_resize(draft, size, filters.at(count > 1 ? draws.python_below(count) : 0), arithmetic);
  };
}

Step pad(const Padding& padding) {
  return [=](Draft& draft, Draws&) { add_padding(draft, padding.margins, padding); };
}

Step random_flip(bool horizontal, double probability) {
  return [=](Draft& draft, Draws& draws) {
    if (draws.rand() < static_cast<float>(probability)) draft.add(op::Flip{horizontal});
  };
}

}  // namespace stoker::recipes
