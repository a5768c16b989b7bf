#include "stoker/loader/plan/draft.h"

namespace stoker::plan {

void Draft::reset(Size input, int channels) {
  input_ = size_ = input;
  input_channels_ = channels_ = channels;
  keeps_info_ = true;
  stages_.clear();
  patches_.clear();
  patch_values_.clear();
}

void Draft::add(const Op& op) {
  stages_.push_back({op, size_});
  const Shape shape = op.output_shape({size_, channels_});
  size_ = shape.size;
  channels_ = shape.channels;
  if (size_.width <= 0 || size_.height <= 0 || size_.pixels() > kMaxPixels) {
    throw Declined("a transform would make an image of {} x {} pixels", size_.width, size_.height);
  }
}

std::uint8_t* Draft::add_patch(const Rect& rect, bool per_pixel, std::size_t bytes) {
  const std::size_t offset = patch_values_.size();
  patches_.push_back({rect, offset, per_pixel});
  patch_values_.resize(offset + bytes);
  return patch_values_.data() + offset;
}

Rect plan_regions(const Draft& draft, PassOrder pass_order, std::vector<Region>& regions) {
  const std::vector<Draft::Stage>& stages = draft.stages();
  if (regions.size() < stages.size()) regions.resize(stages.size());
  Rect wanted = Rect::covering(draft.size());
  for (std::size_t index = stages.size(); index-- > 0;) {
    Region& region = regions[index];
    region.whole_input = stages[index].input;
    region.pass_order = pass_order;
    region.output = wanted;
    wanted = region.input = stages[index].op.input_needed(region);
  }
  return wanted;
}

}  // namespace stoker::plan
