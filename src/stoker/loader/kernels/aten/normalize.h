#pragma once

#include <cstddef>
#include <span>

namespace stoker::kernels {

// `(in - mean) / deviation` in float32, for `pixels` in a channel for each mean: in planes, or interleaved.
void normalize(const float* in, std::size_t pixels, bool interleaved, std::span<const float> means,
               std::span<const float> deviations, float* out);

}  // namespace stoker::kernels
