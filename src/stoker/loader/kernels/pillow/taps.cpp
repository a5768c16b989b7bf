#include "stoker/loader/kernels/pillow/taps.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace stoker::kernels {
namespace {

constexpr int kPillowShift = 22;

double sinc(double x) { return x == 0 ? 1 : std::sin(x * std::numbers::pi) / (x * std::numbers::pi); }

// The order of operations decides the last bit of a weight, so it is part of the specification.
double weight_at(Filter filter, double position) {
  const double x = std::abs(position);
  switch (filter) {
    case Filter::kBilinear:
      return x < 1 ? 1 - x : 0;
    case Filter::kLanczos:
      return position >= -3 && position < 3 ? sinc(position) * sinc(position / 3) : 0;
    case Filter::kBox:
      return position > -0.5 && position <= 0.5 ? 1 : 0;
    case Filter::kHamming:
      return x == 0 ? 1 : (x < 1 ? sinc(x) * (0.54F + 0.46F * std::cos(x * std::numbers::pi)) : 0);
    case Filter::kMagicSharp2013:
      if (x < 0.5) return 17.0 / 16 - 7.0 / 4 * x * x;
      if (x < 1.5) return (1 - x) * (7.0 / 4 - x);
      return x < 2.5 ? -1.0 / 8 * (x - 2.5) * (x - 2.5) : 0;
    case Filter::kMagicSharp2021:
      if (x < 0.5) return 577.0 / 576 - 239.0 / 144 * x * x;
      if (x < 1.5) return 35.0 / 36 * (x - 1) * (x - 239.0 / 140);
      if (x < 2.5) return 1.0 / 6 * (x - 2) * (65.0 / 24 - x);
      if (x < 3.5) return 1.0 / 36 * (x - 3) * (x - 15.0 / 4);
      return x < 4.5 ? -1.0 / 288 * (x - 4.5) * (x - 4.5) : 0;
    default:
      if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
      return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
  }
}

double radius_of(Filter filter) {
  switch (filter) {
    case Filter::kBox:
      return 0.5;
    case Filter::kBicubic:
      return 2;
    case Filter::kMagicSharp2013:
      return 2.5;
    case Filter::kLanczos:
      return 3;
    case Filter::kMagicSharp2021:
      return 4.5;
    default:
      return 1;
  }
}

// The real-valued weights of one axis.
class Window {
 public:
  Window(const Axis& axis, Filter filter)
      : filter_(filter),
        inputs_(axis.from),
        begin_(axis.begin),
        scale_(axis.scale()),
        inverse_stretch_(1 / std::max(scale_, 1.0)),
        reach_(radius_of(filter) * std::max(scale_, 1.0)) {}

  // Fills `weights`, which sum to one, and returns the input that the first belongs to.
  int weigh(int output, std::vector<double>& weights) const {
    const double centre = begin_ + (output + 0.5) * scale_;
    // NOLINTBEGIN(bugprone-incorrect-roundings): Pillow rounds this way.
    const int begin = std::max(0, static_cast<int>(centre - reach_ + 0.5));
    const int end = std::min(inputs_, static_cast<int>(centre + reach_ + 0.5));
    // NOLINTEND(bugprone-incorrect-roundings)
    weights.clear();
    double sum = 0;
    for (int input = begin; input < end; ++input) {
      sum += weights.emplace_back(weight_at(filter_, (input - centre + 0.5) * inverse_stretch_));
    }
    if (sum != 0) {
      for (double& weight : weights) weight /= sum;
    }
    return begin;
  }

 private:
  Filter filter_;
  int inputs_;
  double begin_;
  double scale_;
  double inverse_stretch_;
  double reach_;
};

int to_fixed(double weight, int shift) { return static_cast<int>(weight * (1 << shift) + (weight < 0 ? -0.5 : 0.5)); }

// ATen keeps as many bits as let the largest weight of the whole axis fit int16.
int aten_shift(const Window& window, int outputs, std::vector<double>& weights) {
  double largest = 0;
  for (int output = 0; output < outputs; ++output) {
    window.weigh(output, weights);
    for (const double weight : weights) largest = std::max(largest, weight);
  }
  int shift = 0;
  while (shift < kPillowShift && to_fixed(largest, shift + 1) < (1 << 15)) ++shift;
  return shift;
}

}  // namespace

void compute_taps(const Axis& axis, Filter filter, Arithmetic arithmetic, Taps& taps) {
  const Window window(axis, filter);
  taps.shift = arithmetic == Arithmetic::kPillow ? kPillowShift : aten_shift(window, axis.to, taps.exact);
  taps.windows.clear();
  taps.pairs.clear();
  taps.input_begin = axis.from;
  taps.input_end = 0;
  for (int output = axis.first; output < axis.first + axis.count; ++output) {
    const int begin = window.weigh(output, taps.exact);
    const int count = static_cast<int>(taps.exact.size());
    taps.windows.push_back({begin, static_cast<int>(taps.pairs.size()), (count + 1) / 2});
    for (int tap = 0; tap < count; ++tap) {
      if (tap % 2 == 0) taps.pairs.push_back({});
      const int weight = to_fixed(taps.exact[tap], taps.shift);
      taps.pairs.back().high[tap % 2] = static_cast<std::int16_t>(weight >> 8);
      taps.pairs.back().low[tap % 2] = static_cast<std::int16_t>(weight & 0xFF);
    }
    taps.input_begin = std::min(taps.input_begin, begin);
    taps.input_end = std::max(taps.input_end, begin + count);
  }
  for (Taps::Window& each : taps.windows) each.first_input -= taps.input_begin;
}

void compute_nearest(const Axis& axis, Filter filter, Arithmetic arithmetic, std::vector<int>& inputs) {
  inputs.clear();
  const double step = axis.scale();
  const float aten_step = static_cast<float>(axis.from) / static_cast<float>(axis.to);
  const float aten_offset = filter == Filter::kNearestExact ? 0.5F : 0;
  // Pillow adds the step up from the first pixel, rounding as it goes, so the unwanted outputs count too.
  double position = axis.begin + step * 0.5;
  for (int output = 0; output < axis.first + axis.count; ++output, position += step) {
    if (output < axis.first) continue;
    const double input =
        arithmetic == Arithmetic::kPillow ? position : (static_cast<float>(output) + aten_offset) * aten_step;
    inputs.push_back(std::min(static_cast<int>(input), axis.from - 1));
  }
}

}  // namespace stoker::kernels
