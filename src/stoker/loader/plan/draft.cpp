#include "stoker/loader/plan/draft.h"

namespace stoker::plan {

void Draft::reset(Size input, int channels) {
  input_ = size_ = input;
  channels_ = channels;
  stages_.clear();
  patches_.clear();
  patch_values_.clear();
}

void Draft::add(const Op& op) {
  stages_.push_back({op, size_});
  if (const auto* crop = std::get_if<op::Crop>(&op)) size_ = crop->rect.size();
  if (const auto* resize = std::get_if<op::Resize>(&op)) size_ = resize->size;
  if (const auto* warp = std::get_if<op::Warp>(&op)) size_ = warp->size;
  if (const auto* grey = std::get_if<op::Grey>(&op)) channels_ = grey->channels;
  if (const auto* pad = std::get_if<op::Pad>(&op)) {
    size_.width += pad->margins.left + pad->margins.right;
    size_.height += pad->margins.top + pad->margins.bottom;
  }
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

}  // namespace stoker::plan
