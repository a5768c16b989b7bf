#include "stoker/loader/plan/regions.h"

#include <algorithm>
#include <climits>

#include "stoker/loader/kernels/copy.h"

namespace stoker::plan {
namespace {

struct Span {
  int begin;
  int length;
};

Rect spanning(Span x, Span y) { return {x.begin, y.begin, x.length, y.length}; }

// The inputs that an index map uses, from which it then counts. A map of nothing but fill is given one pixel.
Span rebase(std::vector<int>& map) {
  int lowest = INT_MAX;
  int highest = kernels::kOutside;
  for (const int index : map) {
    if (index != kernels::kOutside) lowest = std::min(lowest, index);
    highest = std::max(highest, index);
  }
  if (highest == kernels::kOutside) return {0, 1};
  for (int& index : map) {
    if (index != kernels::kOutside) index -= lowest;
  }
  return {lowest, highest - lowest + 1};
}

int padded_source(int position, int length, PadMode mode) {
  if (position >= 0 && position < length) return position;
  if (mode == PadMode::kConstant) return kernels::kOutside;
  if (mode == PadMode::kEdge || length == 1) return std::clamp(position, 0, length - 1);
  const int repeats_edge = mode == PadMode::kSymmetric ? 1 : 0;
  const int period = 2 * (length - 1 + repeats_edge);
  const int phase = (position % period + period) % period;
  return phase < length ? phase : period - repeats_edge - phase;
}

Span plan_padding(int first, int count, int length, PadMode mode, std::vector<int>& map) {
  map.clear();
  for (int position = first; position < first + count; ++position) map.push_back(padded_source(position, length, mode));
  return rebase(map);
}

Span plan_axis(const kernels::Axis& axis, const op::Resize& resize, kernels::Taps& taps, std::vector<int>& map) {
  taps.windows.clear();
  map.clear();
  if (resize.filter == Filter::kNearest || resize.filter == Filter::kNearestExact) {
    kernels::compute_nearest(axis, resize.filter, resize.arithmetic, map);
    return rebase(map);
  }
  if (axis.from == axis.to) return {axis.first, axis.count};
  kernels::compute_taps(axis, resize.filter, resize.arithmetic, taps);
  return {taps.input_begin, taps.input_end - taps.input_begin};
}

bool resizes_height_first(Size from, Size to, PassOrder order) {
  if (order == PassOrder::kWidthFirst || to.height >= from.height) return false;
  if (order == PassOrder::kHeightFirstIfTall) return from.height > std::int64_t{100} * from.width;
  return from.height - to.height > 2 * (from.width - to.width);
}

// For each operation, the input from which `region.output` is made.
struct InputOf {
  Size input;
  PassOrder pass_order;
  Region& region;
  const Rect& wanted = region.output;

  Rect operator()(const op::Crop& crop) const {
    return {crop.rect.left + wanted.left, crop.rect.top + wanted.top, wanted.width, wanted.height};
  }
  Rect operator()(const op::Flip& flip) const {
    if (flip.horizontal) return {input.width - wanted.right(), wanted.top, wanted.width, wanted.height};
    return {wanted.left, input.height - wanted.bottom(), wanted.width, wanted.height};
  }
  Rect operator()(const op::Resize& resize) const {
    region.height_first =
        resize.arithmetic == Arithmetic::kPillow && resizes_height_first(input, resize.size, pass_order);
    return spanning(
        plan_axis({input.width, resize.size.width, wanted.left, wanted.width}, resize, region.across, region.columns),
        plan_axis({input.height, resize.size.height, wanted.top, wanted.height}, resize, region.down, region.rows));
  }
  Rect operator()(const op::Pad& pad) const {
    return spanning(plan_padding(wanted.left - pad.margins.left, wanted.width, input.width, pad.mode, region.columns),
                    plan_padding(wanted.top - pad.margins.top, wanted.height, input.height, pad.mode, region.rows));
  }
  Rect operator()(const op::Enhance& enhance) const {
    const bool per_pixel = enhance.quality == op::Enhance::kBrightness || enhance.quality == op::Enhance::kSaturation;
    return per_pixel ? wanted : Rect::covering(input);
  }
  Rect operator()(const op::Warp& /*warp*/) const { return Rect::covering(input); }
  Rect operator()(const op::Stretch& /*stretch*/) const { return Rect::covering(input); }
  Rect operator()(const op::ShiftHue& /*hue*/) const { return wanted; }
  Rect operator()(const op::Grey& /*grey*/) const { return wanted; }
  Rect operator()(const op::MapLevels& /*map*/) const { return wanted; }
};

}  // namespace

Rect plan_regions(const Draft& draft, PassOrder pass_order, std::vector<Region>& regions) {
  const std::vector<Draft::Stage>& stages = draft.stages();
  if (regions.size() < stages.size()) regions.resize(stages.size());
  Rect wanted = Rect::covering(draft.size());
  for (std::size_t index = stages.size(); index-- > 0;) {
    Region& region = regions[index];
    region.output = wanted;
    wanted = region.input = std::visit(InputOf{stages[index].input, pass_order, region}, stages[index].op);
  }
  return wanted;
}

}  // namespace stoker::plan
