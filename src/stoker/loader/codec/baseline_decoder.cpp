#include "stoker/loader/codec/baseline_decoder.h"

#include <algorithm>
#include <cstring>

#include "stoker/loader/kernels/jpeg_stages.h"

namespace stoker::codec {
namespace {

int divide_up(int value, int divisor) { return (value + divisor - 1) / divisor; }

Size blocks_per_mcu(const BaselineFrame& frame, int component) { return component == 0 ? frame.sampling : Size{1, 1}; }

Size chroma_size(const BaselineFrame& frame) {
  return {divide_up(frame.size.width, frame.sampling.width), divide_up(frame.size.height, frame.sampling.height)};
}

Size mcu_grid(const BaselineFrame& frame) {
  return {divide_up(frame.size.width, 8 * frame.sampling.width),
          divide_up(frame.size.height, 8 * frame.sampling.height)};
}

// The two chroma components nearly always have the same tables, and one copy is kinder to the cache.
int table_slot(const BaselineFrame& frame, int component) {
  const auto& [luma, blue, red] = frame.components;
  return component == 2 && red.dc == blue.dc && red.ac == blue.ac ? 1 : component;
}

// Along a subsampled axis, a pixel also takes chroma from its neighbour's sample.
Rect mcus_covering(const BaselineFrame& frame, const Rect& region) {
  const auto [across, down] = frame.sampling;
  const int left = std::max(region.left - (across - 1), 0) / (8 * across);
  const int top = std::max(region.top - (down - 1), 0) / (8 * down);
  const int right = divide_up(std::min(region.right() + across - 1, frame.size.width), 8 * across);
  const int bottom = divide_up(std::min(region.bottom() + down - 1, frame.size.height), 8 * down);
  return {left, top, right - left, bottom - top};
}

}  // namespace

std::optional<ImageView> BaselineDecoder::decode(const BaselineFrame& frame, const Rect& region, Scratch& memory) {
  // libjpeg does not interpolate the chroma of the narrowest images.
  if (!kernels::has_jpeg_stages() || (frame.sampling.width > 1 && chroma_size(frame).width <= 2)) return std::nullopt;
  const Rect mcus = mcus_covering(frame, region);
  lay_out(frame, mcus.size(), memory);
  if (!build_tables(frame) || !decode_planes(frame, mcus)) return std::nullopt;
  const Rect local{region.left - mcus.left * 8 * frame.sampling.width,
                   region.top - mcus.top * 8 * frame.sampling.height, region.width, region.height};
  if (frame.component_count == 1) return planes_[0].cropped(local);
  if (frame.sampling.width > 1) replicate_chroma_edges(frame, mcus);
  return to_rgb(frame, local, mcus, memory);
}

std::vector<std::uint8_t> BaselineDecoder::make_seek_table(const BaselineFrame& frame, std::size_t max_bytes) {
  const auto mcu_count = static_cast<int>(mcu_grid(frame).pixels());
  const int step = SeekTable::step_for(mcu_count, max_bytes);
  lay_out(frame, {1, 1}, upsampled_);
  if (step == 0 || !build_tables(frame) || !reader_.start(frame.scan, blocks_, mcu_count, frame.restart_interval, {})) {
    return {};
  }
  std::vector<ScanCursor> cursors;
  for (int mcu = step; mcu < mcu_count; mcu += step) {
    if (!reader_.seek(mcu)) return {};
    cursors.push_back(reader_.cursor());
  }
  return SeekTable::encode(step, cursors);
}

bool BaselineDecoder::build_tables(const BaselineFrame& frame) {
  for (int c = 0; c < frame.component_count; ++c) {
    const int slot = table_slot(frame, c);
    if (!dc_tables_[slot].build(frame.components[c].dc, true) ||
        !ac_tables_[slot].build(frame.components[c].ac, false)) {
      return false;
    }
  }
  return true;
}

void BaselineDecoder::lay_out(const BaselineFrame& frame, Size mcus, Scratch& memory) {
  const std::size_t row_length =
      divide_up(mcus.width * frame.sampling.width, kernels::kBlocksPerGroup) * std::size_t{kernels::kGroupCoefficients};
  const std::size_t bytes = row_length * (frame.sampling.height + frame.component_count - 1) * sizeof(std::int16_t);
  auto* row = static_cast<std::int16_t*>(std::memset(coefficients_.reserve(bytes), 0, bytes));
  blocks_.clear();
  for (int c = 0; c < frame.component_count; ++c) {
    const HuffmanTable& dc = dc_tables_[table_slot(frame, c)];
    const HuffmanTable& ac = ac_tables_[table_slot(frame, c)];
    const Size blocks = blocks_per_mcu(frame, c);
    for (int y = 0; y < blocks.height; ++y, row += row_length) {
      for (int x = 0; x < blocks.width; ++x) blocks_.push_back({&dc, &ac, c, row, blocks.width, x});
    }
    // The spare columns take the last vector of a row, and the chroma's replicated edges.
    const Size size{8 * blocks.width * mcus.width + kernels::kGroupWidth, 8 * blocks.height * mcus.height};
    planes_[c] = planar_image(frame.component_count == 1 ? memory : plane_memory_[c], size, 1);
  }
}

bool BaselineDecoder::decode_planes(const BaselineFrame& frame, const Rect& mcus) {
  const auto [per_row, rows] = mcu_grid(frame);
  if (!reader_.start(frame.scan, blocks_, per_row * rows, frame.restart_interval, frame.seek_table)) return false;
  std::array<int, 3> next_y{};
  for (int row = mcus.top; row < mcus.bottom(); ++row) {
    if (!reader_.seek(row * per_row + mcus.left) || !reader_.read(mcus.width)) return false;
    for (const McuBlock& block : blocks_) {
      if (block.column != 0) continue;
      const int c = block.component;
      if (!kernels::inverse_dct(block.row, mcus.width * block.per_mcu, frame.components[c].quantisers.data(),
                                planes_[c].row(next_y[c]), planes_[c].row_stride)) {
        return false;
      }
      next_y[c] += 8;
    }
  }
  return true;
}

// At the image's sides, a sample's missing neighbour is the sample itself.
void BaselineDecoder::replicate_chroma_edges(const BaselineFrame& frame, const Rect& mcus) {
  const int last = std::min(chroma_size(frame).width - 8 * mcus.left, 8 * mcus.width) - 1;
  for (const ImageView& plane : {planes_[1], planes_[2]}) {
    for (int y = 0; y < plane.height; ++y) {
      std::uint8_t* row = plane.row(y);
      row[-1] = row[0];
      row[last + 1] = row[last];
    }
  }
}

ImageView BaselineDecoder::to_rgb(const BaselineFrame& frame, const Rect& region, const Rect& mcus, Scratch& memory) {
  const ImageView out = planar_image(memory, region.size(), 3);
  const ImageView wide = planar_image(upsampled_, {region.width + static_cast<int>(kRowSlack), 1}, 2);
  const int last_row = std::min(chroma_size(frame).height - 8 * mcus.top, 8 * mcus.height) - 1;
  const int first_sample = region.left / 2;
  const auto chroma_row = [&](int c, int y) -> const std::uint8_t* {
    const ImageView& plane = planes_[c];
    if (frame.sampling.width == 1) return plane.row(y) + region.left;
    const bool tall = frame.sampling.height > 1;
    const std::uint8_t* near = plane.row(tall ? y / 2 : y) + first_sample;
    const std::uint8_t* far =
        tall ? plane.row(std::clamp(y / 2 + (y % 2 == 0 ? -1 : 1), 0, last_row)) + first_sample : nullptr;
    kernels::upsample_chroma(near, far, divide_up(region.right(), 2) - first_sample, wide.row(0, c - 1));
    return wide.row(0, c - 1) + region.left % 2;
  };
  for (int y = region.top; y < region.bottom(); ++y) {
    kernels::ycbcr_to_rgb(planes_[0].row(y) + region.left, chroma_row(1, y), chroma_row(2, y), out, y - region.top);
  }
  return out;
}

}  // namespace stoker::codec
