#pragma once

#include <cstdint>
#include <vector>

#include "stoker/loader/plan/pipeline.h"

// Random erasing. It paints the finished tensor, so no step that moves or changes pixels may follow it.
namespace stoker::recipes {

using namespace plan;

enum class EraseFill { kConstant, kNoisePerChannel, kNoisePerPixel };

struct Erasing {
  double probability = 0.5;
  Range scale;
  Range ratio;                            // Its logarithms, for timm.
  EraseFill fill = EraseFill::kConstant;  // Noise needs float32 output.
  std::vector<std::uint8_t> constant;     // One output element for each channel.
  int min_count = 1;                      // Only timm erases more than one rectangle.
  int max_count = 1;
};

Step random_erasing(Origin origin, Erasing erasing);

}  // namespace stoker::recipes
