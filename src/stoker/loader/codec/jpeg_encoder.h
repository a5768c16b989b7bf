#pragma once

#include <string>

#include "stoker/base/image.h"

namespace stoker::codec {

// A baseline JPEG of interleaved grey or RGB pixels, with 4:2:0 chroma. Throws Error.
std::string encode_jpeg(const ImageView& pixels, int quality);

}  // namespace stoker::codec
