#pragma once

#include <optional>
#include <string>

#include "stoker/loader/plan/runner.h"

namespace stoker::engine {

// Makes large images smaller, keeping their shape. One for each thread.
class Shrinker {
 public:
  Shrinker(int max_side, int quality);

  // A JPEG whose longer side is `max_side`. Nothing for a file that is no larger, or that only Pillow can decode.
  std::optional<std::string> shrink(codec::Bytes file);

 private:
  int max_side_;
  int quality_;
  plan::Pipeline pipeline_;
  plan::Runner runner_;
  plan::Draft draft_;
  Scratch pixels_;
};

}  // namespace stoker::engine
