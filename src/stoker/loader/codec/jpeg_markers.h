#pragma once

#include "stoker/loader/codec/format.h"

namespace stoker::codec {

// Whether the bytes are a Huffman-coded JPEG with nothing but ordinary segments, through to its end marker.
// A decode that stops at a crop's last row never sees the rest, where Pillow would notice a cut or a stray marker.
bool is_whole_plain_jpeg(Bytes bytes);

// Whether a segment before the scan holds more than JFIF's header, Adobe's, a colour profile or a comment.
bool has_jpeg_metadata(Bytes bytes);

}  // namespace stoker::codec
