#pragma once

#include <cstddef>
#include <cstdint>

#include "stoker/base/image.h"

namespace stoker::kernels {

// For memory that nobody reads soon: the processor need not fetch it first, nor drop anything to hold it.

void copy_past_cache(const std::uint8_t* in, std::size_t bytes, std::uint8_t* out);

// Repeats the bytes of `pattern`. `out` is aligned to a cache line.
void fill_past_cache(std::uint64_t pattern, std::size_t bytes, std::uint8_t* out);

// For images whose values take four bytes each. `out` is planar, and `in` is planar or packs three channels.
void copy_words_past_cache(const ImageView& in, const ImageView& out);

}  // namespace stoker::kernels
