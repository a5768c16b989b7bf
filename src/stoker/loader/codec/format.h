#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "stoker/base/image.h"

namespace stoker::codec {

using Bytes = std::span<const std::uint8_t>;

// A decoder for one file format. It gives the pixels of Pillow's `open(...).convert("RGB")`, or declines: it never
// judges a file to be bad, because what counts as an error, and of which type, is for Pillow to say.
class Format {
 public:
  virtual ~Format() = default;

  // Reads the header. `bytes` must last until the file has been decoded.
  virtual std::optional<Size> open(Bytes bytes) = 0;

  // The same, for bytes that `open` has taken before.
  virtual std::optional<Size> reopen(Bytes bytes) { return open(bytes); }

  // Whether Pillow is sure to read the opened file without an error, whatever its pixel data holds.
  virtual bool is_sure_to_decode() { return false; }

  // A table of at most `max_bytes` with which later decodes of these very bytes can jump to a region. Empty for a file
  // that can have none.
  virtual std::vector<std::uint8_t> make_seek_table(std::size_t /*max_bytes*/) { return {}; }

  // For the opened file. `table` must last until it has been decoded.
  virtual void use_seek_table(Bytes /*table*/) {}

  // Once for each `open` that succeeded. Grey files give one channel, and others three.
  virtual std::optional<ImageView> decode(const Rect& region, Scratch& memory) = 0;
};

}  // namespace stoker::codec
