#pragma once

#include <nanobind/stl/array.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <utility>

#include "bindings.h"
#include "stoker/loader/plan/draws.h"

namespace stoker::bindings {

// Passes each draw to a Python object with methods of the same names. Needs the GIL.
class PythonDraws final : public plan::Draws {
 public:
  explicit PythonDraws(nb::handle source) : source_(source) {}

  float rand() override { return call<float>("rand"); }
  double uniform(plan::Range range) override { return call<double>("uniform", range.low, range.high); }
  double log_uniform(plan::Range range) override { return call<double>("log_uniform", range.low, range.high); }
  int randint(int count) override { return call<int>("randint", count); }
  std::array<int, 4> permutation() override { return call<std::array<int, 4>>("permutation"); }
  int multinomial(const std::vector<double>& weights) override { return call<int>("multinomial", weights); }
  void normal(std::span<float> values) override {
    const auto drawn = call<nb::ndarray<const float, nb::ndim<1>, nb::c_contig>>("normal", values.size());
    std::copy_n(drawn.data(), std::min(drawn.size(), values.size()), values.begin());
  }
  double python_random() override { return call<double>("python_random"); }
  int python_below(int count) override { return call<int>("python_below", count); }
  double python_gauss(double mean, double deviation) override { return call<double>("python_gauss", mean, deviation); }
  std::vector<int> numpy_choice(int count, int picks, const std::vector<double>& weights) override {
    return call<std::vector<int>>("numpy_choice", count, picks, weights);
  }

 private:
  template <typename Result, typename... Args>
  Result call(const char* method, Args&&... args) {
    return nb::cast<Result>(source_.attr(method)(std::forward<Args>(args)...));
  }

  nb::handle source_;
};

}  // namespace stoker::bindings
