#include "stoker/loader/plan/runner.h"

#include <cstring>

#include "stoker/loader/kernels/aten/convert.h"
#include "stoker/loader/kernels/copy.h"

namespace stoker::plan {
namespace {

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

bool Runner::reopen(codec::Bytes file, codec::Bytes seek_table) {
  if (!decoder_.reopen(file)) return false;
  decoder_.use_seek_table(seek_table);
  return true;
}

bool Runner::decode(const Pipeline& pipeline, const Draft& draft) {
  const std::optional<ImageView> decoded =
      decoder_.decode(plan_regions(draft, pipeline.pass_order, regions_), work_.next());
  return decoded && start_from(draft, *decoded);
}

std::optional<ImageView> Runner::decode_whole(Size size) { return decoder_.decode(Rect::covering(size), work_.next()); }

bool Runner::borrow(const Pipeline& pipeline, const Draft& draft, const ImageView& pixels) {
  return start_from(draft, pixels.cropped(plan_regions(draft, pipeline.pass_order, regions_)));
}

bool Runner::start_from(const Draft& draft, const ImageView& decoded) {
  if (decoded.channels > draft.input_channels()) return false;
  image_ = decoded.channels == 1 ? decoded.repeated(draft.input_channels()) : decoded;
  return true;
}

void Runner::take(const Pipeline& pipeline, const Draft& draft, const ImageView& pixels) {
  if (pixels.size() != draft.input() || pixels.channels != draft.input_channels()) {
    throw Error("expected {} x {} pixels of {} channels, found {} x {} of {}", draft.input().width,
                draft.input().height, draft.input_channels(), pixels.width, pixels.height, pixels.channels);
  }
  image_ = kernels::copy_image(pixels.cropped(plan_regions(draft, pipeline.pass_order, regions_)), work_.next());
}

ImageView Runner::apply(const Draft& draft) {
  for (std::size_t index = 0; index < draft.stages().size(); ++index) {
    image_ = draft.stages()[index].op.apply(image_, regions_[index], work_);
  }
  return image_;
}

void Runner::finish(const Pipeline& pipeline, const Draft& draft, std::uint8_t* out, bool bypass_cache) {
  apply(draft);
  const std::ptrdiff_t width = image_.width;
  const kernels::TensorView tensor =
      pipeline.channels_last
          ? kernels::TensorView{out, pipeline.element_bytes, image_.channels, width * image_.channels, 1}
          : kernels::TensorView{out, pipeline.element_bytes, 1, width, width * image_.height, bypass_cache};
  // Vectors read planes, and write them mirrored only into planes.
  if (image_.pixel_stride != -1 || pipeline.channels_last) image_ = work_.planar(image_);
  if (!pipeline.keeps_levels) {
    kernels::convert(image_, pipeline.table.data(), tensor, pipeline.formulas);
  } else {
    const ImageView packed{out,
                           image_.width,
                           image_.height,
                           image_.channels,
                           tensor.pixel_stride,
                           tensor.row_stride,
                           tensor.channel_stride};
    kernels::copy_into(image_, packed);
  }
  if (!pipeline.paints_patches) return;
  for (const Patch& patch : draft.patches()) paint(patch, draft, tensor);
}

}  // namespace stoker::plan
