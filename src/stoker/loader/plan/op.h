#pragma once

#include <array>
#include <concepts>
#include <memory>
#include <utility>
#include <vector>

#include "stoker/base/image.h"
#include "stoker/loader/kernels/copy.h"
#include "stoker/loader/kernels/pillow/taps.h"

namespace stoker::plan {

using kernels::Arithmetic;
using kernels::Colour;
using kernels::Filter;

struct Shape {
  Size size;
  int channels = 0;
};

// When Pillow resizes the height before the width. Each pass rounds to 8 bits, so the order shows.
enum class PassOrder {
  kWidthFirst,         // Up to Pillow 12.1.
  kHeightFirstIfTall,  // Pillow 12.2 and 12.3.
  kHeightFirstIfItShrinksMore,
};

// The part of one operation's work that shows in the finished image.
struct Region {
  Size whole_input;
  PassOrder pass_order = PassOrder::kWidthFirst;
  Rect output;
  Rect input;

  // What an operation works out with its input, and uses again when it is applied.
  kernels::Taps across;
  kernels::Taps down;
  std::vector<int> columns;
  std::vector<int> rows;

  // For operations that keep the geometry, but may have needed more than they give.
  ImageView output_part(const ImageView& image) const {
    return image.cropped({output.left - input.left, output.top - input.top, output.width, output.height});
  }
};

// The memory in which one thread applies operations.
class Workspace {
 public:
  // Memory that the current image is not in. The caller moves it there.
  Scratch& next() { return memory_[current_ ^= 1]; }
  Scratch& temporary() { return temporary_; }
  ImageView planar(const ImageView& image) {
    return image.pixel_stride == 1 ? image : kernels::copy_planar(image, next());
  }

 private:
  std::array<Scratch, 2> memory_;
  int current_ = 0;
  Scratch temporary_;
};

// An operation on pixels, with every parameter decided. Each is one file in ops/. One that makes each pixel from that
// pixel alone says so with `is_per_pixel()`, and is then applied in one pass with its like.
template <typename Kind>
concept Operation = requires(const Kind op, Shape shape, Region region, ImageView image, Workspace work) {
  { op.output_shape(shape) } -> std::same_as<Shape>;
  // The part of the input from which `region.output` is made.
  { op.input_needed(region) } -> std::same_as<Rect>;
  // From the pixels of `region.input` to those of `region.output`. It never writes to `image`.
  { op.apply(image, region, work) } -> std::same_as<ImageView>;
};

// Any operation. Copies share it.
class Op {
 public:
  template <Operation Kind>
  Op(Kind op) : self_(std::make_shared<const Model<Kind>>(std::move(op))) {}

  bool is_per_pixel() const { return self_->is_per_pixel(); }
  Shape output_shape(Shape input) const { return self_->output_shape(input); }
  Rect input_needed(Region& region) const { return self_->input_needed(region); }
  ImageView apply(const ImageView& image, const Region& region, Workspace& work) const {
    return self_->apply(image, region, work);
  }

 private:
  struct Interface {
    virtual ~Interface() = default;
    virtual bool is_per_pixel() const = 0;
    virtual Shape output_shape(Shape input) const = 0;
    virtual Rect input_needed(Region& region) const = 0;
    virtual ImageView apply(const ImageView& image, const Region& region, Workspace& work) const = 0;
  };

  template <typename Kind>
  struct Model final : Interface {
    explicit Model(Kind given) : op(std::move(given)) {}
    bool is_per_pixel() const override {
      if constexpr (requires { op.is_per_pixel(); }) return op.is_per_pixel();
      return false;
    }
    Shape output_shape(Shape input) const override { return op.output_shape(input); }
    Rect input_needed(Region& region) const override { return op.input_needed(region); }
    ImageView apply(const ImageView& image, const Region& region, Workspace& work) const override {
      return op.apply(image, region, work);
    }
    Kind op;
  };

  std::shared_ptr<const Interface> self_;
};

}  // namespace stoker::plan
