#pragma once

#include <nanobind/stl/array.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "bindings.h"
#include "stoker/loader/plan/draws.h"
#include "stoker/loader/recipes/torch_generator.h"

namespace stoker::bindings {

// Draws from the job's own generators, through an object of `_tensors/draws.py`. The commonest draws are made here, in
// the copy of torch's state that the object lends, if it lends one. Needs the GIL.
class PythonDraws final : public plan::Draws {
 public:
  explicit PythonDraws(nb::handle source) : source_(source) {
    if (const nb::object state = source.attr("state"); !state.is_none()) {
      const auto bytes = nb::borrow<nb::bytearray>(state);
      torch_.emplace(std::span(reinterpret_cast<std::uint8_t*>(PyByteArray_AsString(bytes.ptr())), bytes.size()),
                     nb::cast<bool>(source.attr("fuses_uniform")));
    }
  }

  float rand() override { return torch_ ? torch_->uniform(0, 1) : call<float>("rand"); }
  double uniform(plan::Range range) override {
    if (!torch_) return call<double>("uniform", range.low, range.high);
    return torch_->uniform(static_cast<float>(range.low), static_cast<float>(range.high));
  }
  // The last bit of a logarithm or a power is torch's to decide.
  double log_uniform(plan::Range range, const Alike& alike) override {
    thread_local std::array<double, 4> latest{};
    if (latest[0] != range.low || latest[1] != range.high) {
      const auto [low, high] = call<std::array<double, 2>>("logarithms", range.low, range.high);
      latest = {range.low, range.high, low, high};
    }
    const double exponent = uniform({latest[2], latest[3]});
    const double power = std::exp(exponent);
    return alike(power * (1 - kPowerError), power * (1 + kPowerError)) ? power : call<double>("exp", exponent);
  }
  int randint(int count) override {
    return torch_ && count < kWideCount ? static_cast<int>(torch_->below(count)) : call<int>("randint", count);
  }
  std::array<int, 4> permutation() override {
    if (!torch_) return call<std::array<int, 4>>("permutation");
    std::array<int, 4> order{0, 1, 2, 3};
    for (int place = 0; place < 3; ++place) std::swap(order[place], order[place + randint(4 - place)]);
    return order;
  }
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
  static constexpr double kPowerError = 1e-6;  // Several times float32's rounding.
  static constexpr int kWideCount = 1 << 24;   // Some releases take two words for larger ones.

  template <typename Result, typename... Args>
  Result call(const char* method, Args&&... args) {
    return nb::cast<Result>(source_.attr(method)(std::forward<Args>(args)...));
  }

  nb::handle source_;
  std::optional<recipes::TorchGenerator> torch_;
};

}  // namespace stoker::bindings
