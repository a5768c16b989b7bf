#include "stoker/loader/recipes/colour.h"

#include <array>

#include "stoker/loader/plan/ops/enhance.h"
#include "stoker/loader/plan/ops/grey.h"
#include "stoker/loader/plan/ops/shift_hue.h"

namespace stoker::recipes {

Step color_jitter(std::optional<Range> brightness, std::optional<Range> contrast, std::optional<Range> saturation,
                  std::optional<Range> hue) {
  constexpr int kHue = 3;
  static constexpr std::array kQualities{op::Enhance::kBrightness, op::Enhance::kContrast, op::Enhance::kSaturation};
  return [ranges = std::array{brightness, contrast, saturation, hue}](Draft& draft, Draws& draws) {
    const std::array<int, 4> order = draws.permutation();
    std::array<double, 4> factors{};
    for (int which = 0; which < 4; ++which) {
      if (ranges[which]) factors[which] = draws.uniform(*ranges[which]);
    }
    for (const int which : order) {
      if (!ranges[which]) continue;
      if (which == kHue || kQualities[which] != op::Enhance::kSaturation) draft.drop_info();
      if (which == kHue) {
        draft.add(op::ShiftHue{static_cast<std::uint8_t>(static_cast<int>(factors[kHue] * 255))});
      } else {
        draft.add(op::Enhance{kQualities[which], static_cast<float>(factors[which])});
      }
    }
  };
}

Step grayscale(int channels) {
  return [=](Draft& draft, Draws&) { draft.add(op::Grey{channels}); };
}

Step random_grayscale(double probability) {
  return [=](Draft& draft, Draws& draws) {
    if (draws.rand() >= static_cast<float>(probability)) return;
    draft.add(op::Grey{draft.channels()});
    draft.drop_info();
  };
}

}  // namespace stoker::recipes
