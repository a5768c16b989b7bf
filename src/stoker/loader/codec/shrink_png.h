#pragma once

#include <optional>
#include <string>

#include "stoker/loader/codec/format.h"

namespace stoker::codec {

// A PNG of the same kind, with the same palette, transparency and orientation, at a size that is no larger. Pixels
// are picked, so that a mask gains no new values; only those of transparent photographs are averaged. Nothing for a
// file that libpng refuses.
std::optional<std::string> shrink_png(Bytes file, Size size, bool is_mask);

}  // namespace stoker::codec
