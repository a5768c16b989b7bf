#pragma once

#include <cstddef>
#include <cstdint>

#include "stoker/base/image.h"

// What follows entropy decoding in a JPEG, in the arithmetic of libjpeg's defaults: the slow integer inverse DCT,
// interpolated chroma, and its colour conversion. Rows have the slack that base/image.h describes.
namespace stoker::kernels {

// False on a processor without vectors, where the functions below must not be called.
bool has_jpeg_stages();

// A row of blocks is stored in groups, each laid out like the 32 x 8 pixels that it becomes, so that one vector
// holds the same row of several blocks.
inline constexpr int kBlocksPerGroup = 4;
inline constexpr int kGroupWidth = 8 * kBlocksPerGroup;
inline constexpr int kGroupCoefficients = 8 * kGroupWidth;

constexpr std::size_t block_offset(unsigned block) {
  return block / kBlocksPerGroup * kGroupCoefficients + block % kBlocksPerGroup * 8;
}

// Turns a row of blocks into eight rows of pixels, and zeroes the coefficients for the next. `quantisers` has 64, in
// reading order. False if the coefficients are larger than any real image has: libjpeg's own variants disagree on
// those.
bool inverse_dct(std::int16_t* coefficients, int blocks, const std::int16_t* quantisers, std::uint8_t* out,
                 std::ptrdiff_t row_stride);

// Doubles the width of `count` chroma samples, reading one more on each side. `far` is the second nearest row if the
// height is doubled too, and otherwise null.
void upsample_chroma(const std::uint8_t* near, const std::uint8_t* far, int count, std::uint8_t* out);

// Fills row `y` of a planar image.
void ycbcr_to_rgb(const std::uint8_t* luma, const std::uint8_t* blue, const std::uint8_t* red, const ImageView& out,
                  int y);

}  // namespace stoker::kernels
