#pragma once

#include <functional>
#include <string>

namespace stoker::kernels {

// The instruction set that the kernels use on this processor, such as "AVX2".
std::string simd_target();

// Calls `visit` once for each instruction set that is compiled in and runs here, with the kernels switched to it.
// For tests and benchmarks: no other thread may use the kernels meanwhile.
void for_each_simd_target(const std::function<void(const std::string& name)>& visit);

}  // namespace stoker::kernels
