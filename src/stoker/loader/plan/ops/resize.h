#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "stoker/loader/kernels/pillow/resample.h"
#include "stoker/loader/plan/op.h"
#include "stoker/loader/plan/ops/index_maps.h"

namespace stoker::plan::op {

struct Resize {
  Size size;
  Filter filter;
  Arithmetic arithmetic;
  std::optional<std::array<float, 4>> box;  // Left, top, right and bottom, if only a part is resized.

  Shape output_shape(Shape input) const { return {size, input.channels}; }

  Rect input_needed(Region& region) const {
    const Rect& wanted = region.output;
    const Size from = region.whole_input;
    const auto [left, top, right, bottom] =
        box.value_or(std::array<float, 4>{0, 0, static_cast<float>(from.width), static_cast<float>(from.height)});
    return spanning(
        plan_axis({from.width, size.width, wanted.left, wanted.width, left, right}, region.across, region.columns),
        plan_axis({from.height, size.height, wanted.top, wanted.height, top, bottom}, region.down, region.rows));
  }

  ImageView apply(ImageView image, const Region& region, Workspace& work) const {
    const int channels = image.channels;
    const bool grey = image.channel_stride == 0;
    if (grey) image = image.channel(0);
    if (!region.columns.empty()) {
      image = kernels::remap(image, region.columns, region.rows, {}, work.next());
    } else if (image.pixel_stride < 0) {
      image = work.planar(image);
    }
    const auto resize_height = [&] {
      if (!region.down.windows.empty()) image = kernels::resample_vertically(image, region.down, work.next());
    };
    const bool height_first = resizes_height_first(region.whole_input, region.pass_order);
    if (height_first) resize_height();
    if (!region.across.windows.empty()) {
      image = kernels::resample_horizontally(image, region.across, work.next(), work.temporary());
    }
    if (!height_first) resize_height();
    return grey ? image.repeated(channels) : image;
  }

  // Fills `map` for a nearest-neighbour resize, and otherwise `taps`, unless the axis keeps its size.
  Span plan_axis(const kernels::Axis& axis, kernels::Taps& taps, std::vector<int>& map) const {
    taps.windows.clear();
    map.clear();
    if (filter == Filter::kNearest || filter == Filter::kNearestExact) {
      kernels::compute_nearest(axis, filter, arithmetic, map);
      return rebase(map);
    }
    if (axis.from == axis.to && axis.begin == 0 && axis.end == static_cast<float>(axis.to))
      return {axis.first, axis.count};
    kernels::compute_taps(axis, filter, arithmetic, taps);
    return {taps.input_begin, taps.input_end - taps.input_begin};
  }

  bool resizes_height_first(Size from, PassOrder order) const {
    if (arithmetic != Arithmetic::kPillow || order == PassOrder::kWidthFirst || size.height >= from.height)
      return false;
    if (order == PassOrder::kHeightFirstIfTall) return from.height > std::int64_t{100} * from.width;
    return from.height - size.height > 2 * (from.width - size.width);
  }
};

}  // namespace stoker::plan::op
