#include "stoker/loader/recipes/erasing.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "stoker/loader/recipes/geometry.h"

namespace stoker::recipes {
namespace {

constexpr int kAttempts = 10;

std::optional<Size> fitting_size(Size image, double area, double aspect) {
  const Size size{round_half_even(std::sqrt(area / aspect)), round_half_even(std::sqrt(area * aspect))};
  if (size.width >= image.width || size.height >= image.height) return std::nullopt;
  return size;
}

void add_patch(Draft& draft, const Erasing& erasing, const Rect& rect, Draws& draws) {
  if (erasing.fill == EraseFill::kConstant) {
    std::ranges::copy(erasing.constant, draft.add_patch(rect, false, erasing.constant.size()));
    return;
  }
  const bool per_pixel = erasing.fill == EraseFill::kNoisePerPixel;
  const std::size_t count = draft.channels() * (per_pixel ? rect.size().pixels() : 1);
  draws.normal({reinterpret_cast<float*>(draft.add_patch(rect, per_pixel, count * sizeof(float))), count});
}

void erase_as_torchvision(Draft& draft, const Erasing& erasing, Draws& draws) {
  if (draws.rand() >= static_cast<float>(erasing.probability)) return;
  const Size image = draft.size();
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const double area = static_cast<double>(image.pixels()) * draws.uniform(erasing.scale);
    const std::optional<Size> size = fitting_size(image, area, draw_aspect(area, erasing.ratio, draws));
    if (!size) continue;
    // The noise is drawn before the position.
    add_patch(draft, erasing, Rect::covering(*size), draws);
    const int top = draws.randint(image.height - size->height + 1);
    draft.move_last_patch(draws.randint(image.width - size->width + 1), top);
    return;
  }
}

void erase_as_timm(Draft& draft, const Erasing& erasing, Draws& draws) {
  if (draws.python_random() > erasing.probability) return;
  const Size image = draft.size();
  const int spread = erasing.max_count - erasing.min_count;
  const int count = erasing.min_count + (spread > 0 ? draws.python_below(spread + 1) : 0);
  for (int done = 0; done < count; ++done) {
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const double area = draws.python_uniform(erasing.scale) * static_cast<double>(image.pixels()) / count;
      const std::optional<Size> size = fitting_size(image, area, std::exp(draws.python_uniform(erasing.ratio)));
      if (!size) continue;
      const int top = draws.python_below(image.height - size->height + 1);
      const int left = draws.python_below(image.width - size->width + 1);
      add_patch(draft, erasing, {left, top, size->width, size->height}, draws);
      break;
    }
  }
}

}  // namespace

Step random_erasing(Origin origin, Erasing erasing) {
  const auto erase = origin == Origin::kTimm ? erase_as_timm : erase_as_torchvision;
  return [erase, erasing = std::move(erasing)](Draft& draft, Draws& draws) { erase(draft, erasing, draws); };
}

}  // namespace stoker::recipes
