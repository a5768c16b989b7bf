#pragma once

#include <array>
#include <cstdint>
#include <variant>
#include <vector>

#include "stoker/base/error.h"
#include "stoker/base/image.h"
#include "stoker/loader/kernels/pillow/affine.h"
#include "stoker/loader/kernels/pillow/levels.h"

namespace stoker::plan {

using kernels::Arithmetic;
using kernels::Colour;
using kernels::Filter;

// This sample needs something that only the original transform can do, such as raising its own error.
class Declined : public Error {
 public:
  using Error::Error;
};

enum class PadMode { kConstant, kEdge, kReflect, kSymmetric };

struct Margins {
  int left = 0;
  int top = 0;
  int right = 0;
  int bottom = 0;
};

// Operations on pixels, with every parameter decided.
namespace op {

struct Crop {
  Rect rect;
};
struct Flip {
  bool horizontal;
};
struct Resize {
  Size size;
  Filter filter;
  Arithmetic arithmetic;
};
struct Pad {
  Margins margins;  // None is negative.
  PadMode mode;
  Colour fill;
};
struct Warp {
  kernels::Matrix matrix;
  Filter filter;
  Colour fill;
  Size size;
};
struct Enhance {
  enum Quality { kBrightness, kContrast, kSaturation, kSharpness } quality;
  float factor;
};
struct ShiftHue {
  std::uint8_t shift;
};
struct Grey {
  int channels;
};
struct MapLevels {
  kernels::Levels levels;
};
struct Stretch {
  bool equalize;  // Otherwise, auto-contrast.
};

}  // namespace op

using Op = std::variant<op::Crop, op::Flip, op::Resize, op::Pad, op::Warp, op::Enhance, op::ShiftHue, op::Grey,
                        op::MapLevels, op::Stretch>;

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

  Size input() const { return input_; }
  // The size and channels after the operations so far.
  Size size() const { return size_; }
  int channels() const { return channels_; }
  const std::vector<Stage>& stages() const { return stages_; }
  const std::vector<Patch>& patches() const { return patches_; }
  const std::uint8_t* patch_values() const { return patch_values_.data(); }

 private:
  Size input_;
  Size size_;
  int channels_ = 0;
  std::vector<Stage> stages_;
  std::vector<Patch> patches_;
  std::vector<std::uint8_t> patch_values_;
};

}  // namespace stoker::plan
