#pragma once

// Included ahead of every kernel: the instruction sets that are not compiled. Vectors without a fixed size cannot be
// kept in arrays, and the later AVX-512 subsets add nothing that the kernels use.
#if defined(__x86_64__)
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | (HWY_AVX3 - 1))
#elif defined(__aarch64__)
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#else
#define HWY_COMPILE_ONLY_SCALAR
#endif
