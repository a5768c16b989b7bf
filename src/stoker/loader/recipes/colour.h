#pragma once

#include <optional>

#include "stoker/loader/plan/pipeline.h"

// Colour transforms of PIL images.
namespace stoker::recipes {

using namespace plan;

Step color_jitter(std::optional<Range> brightness, std::optional<Range> contrast, std::optional<Range> saturation,
                  std::optional<Range> hue);
Step grayscale(int channels);
Step random_grayscale(double probability);

}  // namespace stoker::recipes
