#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "stoker/loader/codec/decoder.h"
#include "stoker/loader/plan/pipeline.h"
#include "stoker/loader/plan/regions.h"

namespace stoker::plan {

// Carries out drafts, one at a time, in memory that it keeps. One for each thread.
// For each image: `open` (files only), `Pipeline::draw`, `decode`, `take` or `borrow`, then `finish`.
class Runner {
 public:
  // The file's size, or nothing if it is for Pillow to decode.
  std::optional<Size> open(const Pipeline& pipeline, codec::Bytes file, codec::Bytes seek_table = {});

  bool is_sure_to_decode() { return decoder_.is_sure_to_decode(); }

  // Decodes the part of the opened file that the draft needs. False if it is for Pillow after all.
  bool decode(const Pipeline& pipeline, const Draft& draft);

  // Instead of `decode`: all of the opened file, which lasts until the next image is decoded, for `borrow`.
  std::optional<ImageView> decode_whole(Size size);

  // Instead of `decode`: starts from a decoder's pixels, where they lie. False if they are not for this pipeline.
  bool borrow(const Pipeline& pipeline, const Draft& draft, const ImageView& pixels);

  // Copies the part of already decoded pixels that the draft needs.
  void take(const Pipeline& pipeline, const Draft& draft, const ImageView& pixels);

  // Writes `pipeline.output_bytes(draft)` bytes.
  void finish(const Pipeline& pipeline, const Draft& draft, std::uint8_t* out, bool bypass_cache = false);

 private:
  // Each takes `image_` from the stage's input region to its output region.
  void apply(const op::Crop& crop, const Region& region);
  void apply(const op::Flip& flip, const Region& region);
  void apply(const op::Resize& resize, const Region& region);
  void apply(const op::Pad& pad, const Region& region);
  void apply(const op::Warp& warp, const Region& region);
  void apply(const op::Enhance& enhance, const Region& region);
  void apply(const op::ShiftHue& hue, const Region& region);
  void apply(const op::Grey& grey, const Region& region);
  void apply(const op::MapLevels& map, const Region& region);
  void apply(const op::Stretch& stretch, const Region& region);

  bool start_from(const Pipeline& pipeline, const ImageView& decoded);

  // Memory that `image_` is not in. The caller moves it there.
  Scratch& next_memory() { return memory_[current_ ^= 1]; }
  void make_planar();
  ImageView flat_image(std::uint8_t level);

  codec::Decoder decoder_;
  std::vector<Region> regions_;
  ImageView image_;
  std::array<Scratch, 2> memory_;
  int current_ = 0;
  Scratch temporary_;
};

}  // namespace stoker::plan
