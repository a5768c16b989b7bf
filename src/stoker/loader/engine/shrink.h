#pragma once

#include <optional>
#include <string>

#include "stoker/loader/plan/runner.h"

namespace stoker::engine {

// Makes large images smaller, keeping their shape. One for each thread.
class Shrinker {
 public:
  Shrinker(int max_side, int quality);

  // A file whose longer side is `max_side`: a JPEG for a photograph, and a PNG for a PNG that JPEG would spoil. Nothing
  // for a file that is no larger, that only Pillow can decode, or that is a WebP which JPEG would spoil.
  std::optional<std::string> shrink(codec::Bytes file);

 private:
  std::optional<std::string> shrink_or_decline(codec::Bytes file);
  std::optional<std::string> as_jpeg(codec::Bytes file, const ImageView* pixels, Size before, Size after);

  int max_side_;
  int quality_;
  plan::Pipeline pipeline_;
  plan::Runner runner_;
  plan::Draft draft_;
  Scratch pixels_;
};

}  // namespace stoker::engine
