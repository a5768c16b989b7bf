#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "stoker/loader/kernels/aten/formula.h"
#include "stoker/loader/plan/draft.h"
#include "stoker/loader/plan/draws.h"

namespace stoker::plan {

// One transform: it draws its parameters and adds its operations. Steps are made by the functions in steps/, and are
// called from many threads at once.
using Step = std::function<void(Draft&, Draws&)>;

// Whose transform a step mirrors. Transforms of the same name differ in their draws and their rounding.
enum class Origin { kV1, kV2, kTimm };

struct Pipeline {
  std::vector<Step> steps;
  int input_channels = 3;
  PassOrder pass_order = PassOrder::kWidthFirst;
  // Pillow warns of larger files, or refuses them, so they are left to it.
  std::int64_t max_file_pixels = Draft::kMaxPixels;

  // The output element for each channel and level: 256 * `element_bytes` for each output channel.
  std::vector<std::uint8_t> table;
  int element_bytes = 1;
  bool keeps_levels = false;  // The table changes nothing.
  bool channels_last = false;
  bool paints_patches = true;  // Otherwise erasing is left to the consumer, who may widen the elements first.
  std::vector<kernels::Formula> formulas;  // A quicker way to the same elements, if there is one.

  // Both throw Declined.
  void draw(Size input, Draws& draws, Draft& draft) const {
    draft.reset(input, input_channels);
    extend(draft, draws);
  }
  void extend(Draft& draft, Draws& draws) const {
    for (const Step& step : steps) step(draft, draws);
    if (table.size() != std::size_t{256} * element_bytes * draft.channels()) {
      throw Error("the pipeline's table does not fit an image of {} channels", draft.channels());
    }
  }

  std::size_t output_bytes(const Draft& draft) const {
    return static_cast<std::size_t>(draft.size().pixels()) * draft.channels() * element_bytes;
  }
};

}  // namespace stoker::plan
