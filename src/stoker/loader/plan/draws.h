#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "stoker/base/keyed_random.h"

namespace stoker::plan {

struct Range {
  double low = 0;
  double high = 0;
};

// The random calls that the original transforms make, one for one. The loader answers them from a keyed stream;
// answered by the real generators, they reproduce the original draw for draw.
class Draws {
 public:
  virtual ~Draws() = default;

  // torch's generator, in float32.
  virtual float rand() = 0;
  virtual double uniform(Range range) = 0;
  // `alike` says whether two values would lead to the same result, in which case either will do.
  using Alike = std::function<bool(double, double)>;
  virtual double log_uniform(Range range, const Alike& alike) = 0;
  virtual int randint(int count) = 0;
  virtual std::array<int, 4> permutation() = 0;
  virtual int multinomial(const std::vector<double>& weights) = 0;
  virtual void normal(std::span<float> values) = 0;

  // Python's `random`.
  virtual double python_random() = 0;
  virtual int python_below(int count) = 0;
  virtual double python_gauss(double mean, double deviation) = 0;

  // NumPy's: `picks` of `count`, with replacement unless there are weights.
  virtual std::vector<int> numpy_choice(int count, int picks, const std::vector<double>& weights) = 0;

  double python_uniform(Range range) { return range.low + (range.high - range.low) * python_random(); }
};

// The index on which `unit`, in [0, 1), falls when the weights are laid end to end.
int weighted_index(const std::vector<double>& weights, double unit);

class KeyedDraws final : public Draws {
 public:
  explicit KeyedDraws(std::uint64_t key) : random_(key) {}

  float rand() override { return random_.unit_float(); }
  double uniform(Range range) override;
  double log_uniform(Range range, const Alike& alike) override;
  int randint(int count) override { return static_cast<int>(random_.below(count)); }
  std::array<int, 4> permutation() override;
  int multinomial(const std::vector<double>& weights) override { return weighted_index(weights, python_random()); }
  void normal(std::span<float> values) override;
  double python_random() override { return random_.unit_double(); }
  int python_below(int count) override { return randint(count); }
  double python_gauss(double mean, double deviation) override;
  std::vector<int> numpy_choice(int count, int picks, const std::vector<double>& weights) override;

 private:
  KeyedRandom random_;
};

}  // namespace stoker::plan
