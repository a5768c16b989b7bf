#include "stoker/loader/recipes/containers.h"

#include <utility>

namespace stoker::recipes {

Step sequence(std::vector<Step> steps) {
  return [steps = std::move(steps)](Draft& draft, Draws& draws) {
    for (const Step& step : steps) step(draft, draws);
  };
}

Step random_apply(Origin origin, Step step, double probability) {
  return [=, step = std::move(step)](Draft& draft, Draws& draws) {
    const float drawn = draws.rand();
    const auto limit = static_cast<float>(probability);
    if (origin == Origin::kV1 ? drawn <= limit : drawn < limit) step(draft, draws);
  };
}

Step random_choice(Origin origin, std::vector<Step> steps, std::vector<double> weights) {
  return [=, steps = std::move(steps), weights = std::move(weights)](Draft& draft, Draws& draws) {
    const int count = static_cast<int>(steps.size());
    int index = 0;
    if (origin == Origin::kV2) {
      index = draws.multinomial(weights);
    } else if (origin == Origin::kTimm) {
      index = draws.python_below(count);
    } else {
      const double unit = draws.python_random();
      index = weights.empty() ? static_cast<int>(unit * count) : weighted_index(weights, unit);
    }
    steps.at(index)(draft, draws);
  };
}

Step random_picks(std::vector<Step> steps, int picks, std::vector<double> weights) {
  return [=, steps = std::move(steps), weights = std::move(weights)](Draft& draft, Draws& draws) {
    for (const int index : draws.numpy_choice(static_cast<int>(steps.size()), picks, weights)) {
      steps.at(index)(draft, draws);
    }
  };
}

}  // namespace stoker::recipes
