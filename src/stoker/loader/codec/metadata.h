#pragma once

#include <string>

#include "stoker/loader/codec/format.h"

namespace stoker::codec {

// What a reader needs to show a JPEG, PNG or WebP file rightly, as segments to put into a JPEG of its pixels: its
// orientation, and a JPEG's colour profile.
std::string display_segments(Bytes file);

}  // namespace stoker::codec
