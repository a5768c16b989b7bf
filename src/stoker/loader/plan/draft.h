#pragma once

#include <cstdint>
#include <vector>

#include "stoker/base/error.h"
#include "stoker/base/image.h"
#include "stoker/loader/plan/op.h"

namespace stoker::plan {

// This sample needs something that only the original transform can do, such as raising its own error.
class Declined : public Error {
 public:
  using Error::Error;
};

// An erased rectangle of the finished tensor.
struct Patch {
  Rect rect;
  // Where its elements start in `Draft::patch_values()`: one for each channel, or one for each channel and pixel.
  std::size_t offset;
  bool per_pixel;
};

// What will be done to one image, drawn before any pixel is decoded.
class Draft {
 public:
  struct Stage {
    Op op;
    Size input;
  };

  // Larger than any image that Pillow opens by default.
  static constexpr std::int64_t kMaxPixels = std::int64_t{1} << 28;

  // Starts again, keeping the memory.
  void reset(Size input, int channels);

  // Throws Declined if the result would be empty or over the limit.
  void add(const Op& op);

  // Returns the place for `bytes` of its values.
  std::uint8_t* add_patch(const Rect& rect, bool per_pixel, std::size_t bytes);
  void move_last_patch(int left, int top) {
    patches_.back().rect.left = left;
    patches_.back().rect.top = top;
  }

  // The original makes a new image here, without the old one's `info`.
  void drop_info() { keeps_info_ = false; }
  bool keeps_info() const { return keeps_info_; }

  Size input() const { return input_; }
  int input_channels() const { return input_channels_; }
  // The size and channels after the operations so far.
  Size size() const { return size_; }
  int channels() const { return channels_; }
  const std::vector<Stage>& stages() const { return stages_; }
  const std::vector<Patch>& patches() const { return patches_; }
  const std::uint8_t* patch_values() const { return patch_values_.data(); }

 private:
  Size input_;
  int input_channels_ = 0;
  Size size_;
  int channels_ = 0;
  bool keeps_info_ = true;
  std::vector<Stage> stages_;
  std::vector<Patch> patches_;
  std::vector<std::uint8_t> patch_values_;
};

// Works back from the output, filling one Region for each stage, and returns the part of the source that is needed.
// `regions` only grows, so that its memory serves the next image.
Rect plan_regions(const Draft& draft, PassOrder pass_order, std::vector<Region>& regions);

}  // namespace stoker::plan
