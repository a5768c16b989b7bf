#pragma once

#include <cstddef>
#include <span>

namespace stoker::kernels {

// `(in - mean) / deviation` in float32, for planes of `pixels` elements, one for each mean. `out` may be `in`.
void normalize(const float* in, std::size_t pixels, std::span<const float> means, std::span<const float> deviations,
               float* out);

}  // namespace stoker::kernels
