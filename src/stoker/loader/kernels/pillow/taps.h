#pragma once

#include <cstdint>
#include <vector>

namespace stoker::kernels {

enum class Filter {
  kNearest,
  kNearestExact,
  kBilinear,
  kBicubic,
  kLanczos,
  kBox,
  kHamming,
  kMagicSharp2013,
  kMagicSharp2021
};

// Whose rounding a resize follows: Pillow's for PIL images, ATen's for uint8 tensors.
enum class Arithmetic { kPillow, kAten };

// One axis of a resize from `from` pixels to `to`, of which only `count` outputs, starting at `first`, are wanted.
struct Axis {
  int from = 0;
  int to = 0;
  int first = 0;
  int count = 0;
  // The part of the input that is spread over all the outputs.
  float begin = 0;
  float end = static_cast<float>(from);

  double scale() const { return static_cast<double>(end - begin) / to; }
};

// Fixed-point filter weights: output = clamp((2^(shift - 1) + sum of weight * input) >> shift).
struct Taps {
  // Two neighbouring weights, each split as high * 256 + low so that a 16-bit multiply-add can take it.
  struct Pair {
    std::int16_t high[2];
    std::int16_t low[2];
  };
  struct Window {
    int first_input;  // Counted from `input_begin`.
    int first_pair;
    int pair_count;
  };

  std::vector<Window> windows;  // One for each wanted output.
  std::vector<Pair> pairs;
  int shift = 0;
  int input_begin = 0;  // The inputs that carry weight. An odd window also touches the next one, with weight zero.
  int input_end = 0;
  std::vector<double> exact;  // Working memory.
};

// `filter` is not one of the nearest kinds.
void compute_taps(const Axis& axis, Filter filter, Arithmetic arithmetic, Taps& taps);

// The input that each wanted output of a nearest-neighbour resize copies.
void compute_nearest(const Axis& axis, Filter filter, Arithmetic arithmetic, std::vector<int>& inputs);

}  // namespace stoker::kernels
