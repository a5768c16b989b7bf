#include "stoker/loader/plan/draws.h"

#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

namespace stoker::plan {

int weighted_index(const std::vector<double>& weights, double unit) {
  const double target = unit * std::accumulate(weights.begin(), weights.end(), 0.0);
  const int last = static_cast<int>(weights.size()) - 1;
  double reached = 0;
  for (int index = 0; index < last; ++index) {
    reached += weights[index];
    if (target < reached) return index;
  }
  return last;
}

double KeyedDraws::uniform(Range range) {
  const auto low = static_cast<float>(range.low);
  return rand() * (static_cast<float>(range.high) - low) + low;
}

double KeyedDraws::log_uniform(Range range, const Alike& /*alike*/) {
  return static_cast<float>(std::exp(uniform({std::log(range.low), std::log(range.high)})));
}

std::array<int, 4> KeyedDraws::permutation() {
  std::array<int, 4> order{0, 1, 2, 3};
  for (int place = 0; place < 3; ++place) std::swap(order[place], order[place + randint(4 - place)]);
  return order;
}

void KeyedDraws::normal(std::span<float> values) {
  // Box and Muller's method gives two values at a time.
  for (std::size_t at = 0; at < values.size(); at += 2) {
    const float radius = std::sqrt(-2 * std::log(1 - rand()));
    const float angle = 2 * std::numbers::pi_v<float> * rand();
    values[at] = radius * std::cos(angle);
    if (at + 1 < values.size()) values[at + 1] = radius * std::sin(angle);
  }
}

double KeyedDraws::python_gauss(double mean, double deviation) {
  float value = 0;
  normal({&value, 1});
  return mean + deviation * value;
}

std::vector<int> KeyedDraws::numpy_choice(int count, int picks, const std::vector<double>& weights) {
  std::vector<int> chosen(picks);
  std::vector<double> remaining = weights;
  for (int& index : chosen) {
    index = weights.empty() ? randint(count) : multinomial(remaining);
    if (!weights.empty()) remaining[index] = 0;
  }
  return chosen;
}

}  // namespace stoker::plan
