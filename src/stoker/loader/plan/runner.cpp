#include "stoker/loader/plan/runner.h"

#include <cstring>

#include "stoker/loader/kernels/aten/convert.h"
#include "stoker/loader/kernels/copy.h"
#include "stoker/loader/kernels/pillow/colour.h"
#include "stoker/loader/kernels/pillow/resample.h"

namespace stoker::plan {
namespace {

// For operations that keep the geometry, but may have needed more than they give.
ImageView output_part(const ImageView& image, const Region& region) {
  const Rect& out = region.output;
  return image.cropped({out.left - region.input.left, out.top - region.input.top, out.width, out.height});
}

void paint(const Patch& patch, const Draft& draft, const kernels::TensorView& out) {
  const std::uint8_t* value = draft.patch_values() + patch.offset;
  const std::size_t bytes = out.element_bytes;
  for (int c = 0; c < draft.channels(); ++c) {
    for (int y = patch.rect.top; y < patch.rect.bottom(); ++y) {
      for (int x = patch.rect.left; x < patch.rect.right(); ++x) {
        // The fixed size spares a call for each element of the usual float32.
        bytes == 4 ? std::memcpy(out.at(x, y, c), value, 4) : std::memcpy(out.at(x, y, c), value, bytes);
        if (patch.per_pixel) value += bytes;
      }
    }
    if (!patch.per_pixel) value += bytes;
  }
}

}  // namespace

std::optional<Size> Runner::open(const Pipeline& pipeline, codec::Bytes file, codec::Bytes seek_table) {
  const std::optional<Size> size = decoder_.open(file);
  if (size && size->pixels() > pipeline.max_file_pixels) return std::nullopt;
  decoder_.use_seek_table(seek_table);
  return size;
}

bool Runner::decode(const Pipeline& pipeline, const Draft& draft) {
  const std::optional<ImageView> decoded =
      decoder_.decode(plan_regions(draft, pipeline.pass_order, regions_), next_memory());
  return decoded && start_from(pipeline, *decoded);
}

std::optional<ImageView> Runner::decode_whole(Size size) {
  return decoder_.decode(Rect::covering(size), next_memory());
}

bool Runner::borrow(const Pipeline& pipeline, const Draft& draft, const ImageView& pixels) {
  return start_from(pipeline, pixels.cropped(plan_regions(draft, pipeline.pass_order, regions_)));
}

bool Runner::start_from(const Pipeline& pipeline, const ImageView& decoded) {
  if (decoded.channels > pipeline.input_channels) return false;
  image_ = decoded.channels == 1 ? decoded.repeated(pipeline.input_channels) : decoded;
  return true;
}

void Runner::take(const Pipeline& pipeline, const Draft& draft, const ImageView& pixels) {
  if (pixels.size() != draft.input() || pixels.channels != pipeline.input_channels) {
    throw Error("expected {} x {} pixels of {} channels, found {} x {} of {}", draft.input().width,
                draft.input().height, pipeline.input_channels, pixels.width, pixels.height, pixels.channels);
  }
  image_ = kernels::copy_image(pixels.cropped(plan_regions(draft, pipeline.pass_order, regions_)), next_memory());
}

void Runner::finish(const Pipeline& pipeline, const Draft& draft, std::uint8_t* out, bool bypass_cache) {
  for (std::size_t index = 0; index < draft.stages().size(); ++index) {
    std::visit([&](const auto& op) { apply(op, regions_[index]); }, draft.stages()[index].op);
  }
  const std::ptrdiff_t width = image_.width;
  const kernels::TensorView tensor =
      pipeline.channels_last
          ? kernels::TensorView{out, pipeline.element_bytes, image_.channels, width * image_.channels, 1}
          : kernels::TensorView{out, pipeline.element_bytes, 1, width, width * image_.height, bypass_cache};
  kernels::convert(image_, pipeline.table.data(), tensor, pipeline.formulas);
  if (!pipeline.paints_patches) return;
  for (const Patch& patch : draft.patches()) paint(patch, draft, tensor);
}

void Runner::make_planar() {
  if (image_.pixel_stride != 1) image_ = kernels::copy_planar(image_, next_memory());
}

ImageView Runner::flat_image(std::uint8_t level) {
  std::uint8_t* row = temporary_.reserve(image_.width + kRowSlack);
  std::memset(row, level, image_.width + kRowSlack);
  return {row, image_.width, image_.height, image_.channels, 1, 0, 0};
}

// Earlier stages made only the cropped part.
void Runner::apply(const op::Crop& /*crop*/, const Region& /*region*/) {}

void Runner::apply(const op::Flip& flip, const Region& /*region*/) {
  image_ = flip.horizontal ? image_.mirrored() : image_.upside_down();
}

void Runner::apply(const op::Resize& /*resize*/, const Region& region) {
  const int channels = image_.channels;
  const bool grey = image_.channel_stride == 0;
  if (grey) image_ = image_.channel(0);
  if (!region.columns.empty()) {
    image_ = kernels::remap(image_, region.columns, region.rows, {}, next_memory());
  } else if (image_.pixel_stride < 0) {
    make_planar();
  }
  const auto resize_height = [&] {
    if (!region.down.windows.empty()) image_ = kernels::resample_vertically(image_, region.down, next_memory());
  };
  if (region.height_first) resize_height();
  if (!region.across.windows.empty()) {
    image_ = kernels::resample_horizontally(image_, region.across, next_memory(), temporary_);
  }
  if (!region.height_first) resize_height();
  if (grey) image_ = image_.repeated(channels);
}

void Runner::apply(const op::Pad& pad, const Region& region) {
  image_ = kernels::remap(image_, region.columns, region.rows, pad.fill, next_memory());
}

void Runner::apply(const op::Warp& warp, const Region& region) {
  image_ = kernels::warp_affine(image_, warp.matrix, warp.filter, warp.fill, warp.size, next_memory());
  image_ = image_.cropped(region.output);
}

void Runner::apply(const op::Enhance& enhance, const Region& region) {
  make_planar();
  const auto luma = [&] { return image_.channels == 1 ? image_ : kernels::luma(image_, temporary_); };
  ImageView base;
  switch (enhance.quality) {
    case op::Enhance::kBrightness:
      base = flat_image(0);
      break;
    case op::Enhance::kContrast: {
      const std::uint64_t pixels = image_.size().pixels();
      base = flat_image((2 * kernels::sum_of_pixels(luma()) + pixels) / (2 * pixels));
      break;
    }
    case op::Enhance::kSaturation:
      base = luma().repeated(image_.channels);
      break;
    case op::Enhance::kSharpness:
      base = kernels::smooth(image_, temporary_);
      break;
  }
  image_ = output_part(kernels::blend(base, image_, enhance.factor, next_memory()), region);
}

void Runner::apply(const op::ShiftHue& hue, const Region& /*region*/) {
  if (image_.channels == 1) return;
  make_planar();
  image_ = kernels::shift_hue(image_, hue.shift, next_memory());
}

void Runner::apply(const op::Grey& grey, const Region& /*region*/) {
  if (image_.channels == 3) {
    make_planar();
    image_ = kernels::luma(image_, next_memory());
  }
  image_ = image_.repeated(grey.channels);
}

void Runner::apply(const op::MapLevels& map, const Region& /*region*/) {
  const ImageView out = planar_image(next_memory(), image_.size(), image_.channels);
  for (int c = 0; c < out.channels; ++c) kernels::map_levels(image_.channel(c), map.levels, out.channel(c));
  image_ = out;
}

void Runner::apply(const op::Stretch& stretch, const Region& region) {
  const ImageView out = planar_image(next_memory(), region.output.size(), image_.channels);
  for (int c = 0; c < out.channels; ++c) {
    const ImageView plane = image_.channel(c);
    const auto levels = stretch.equalize ? kernels::equalize_levels(plane) : kernels::auto_contrast_levels(plane);
    kernels::map_levels(output_part(plane, region), levels, out.channel(c));
  }
  image_ = out;
}

}  // namespace stoker::plan
