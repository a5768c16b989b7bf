#pragma once

#include <cstddef>
#include <cstdint>

#include "stoker/base/image.h"
#include "stoker/loader/kernels/aten/formula.h"

namespace stoker::kernels {

// Where one finished sample goes. Strides are in elements.
struct TensorView {
  std::uint8_t* data = nullptr;
  int element_bytes = 0;  // 1, 2, 4 or 8.
  std::ptrdiff_t pixel_stride = 0;
  std::ptrdiff_t row_stride = 0;
  std::ptrdiff_t channel_stride = 0;
  bool bypasses_cache = false;  // For memory that nobody reads soon: the processor then need not fetch it first.

  std::uint8_t* at(int x, int y, int channel) const {
    return data + (x * pixel_stride + y * row_stride + channel * channel_stride) * element_bytes;
  }
};

// Writes `table[channel][pixel]` for every pixel. A table of 256 elements a channel gives any chain of scaling,
// normalising and casting to the bit, and a mirrored view gives the flip, in one pass. `formulas`, if there are any,
// were fitted to the table.
void convert(const ImageView& in, const void* table, const TensorView& out, std::span<const Formula> formulas = {});

}  // namespace stoker::kernels
