#pragma once

#include <cstdint>
#include <span>

namespace stoker::recipes {

// Draws as torch's CPU generator does, in place, in the bytes that its `get_state()` gives. Python checks by trial that
// the installed torch agrees.
class TorchGenerator {
 public:
  // Throws Error if the state is too short.
  TorchGenerator(std::span<std::uint8_t> state, bool fuses_uniform);

  float uniform(float low, float high);
  std::uint32_t below(std::uint32_t count) { return next() % count; }

 private:
  struct State;
  std::uint32_t next();

  State* state_;
  bool fuses_uniform_;  // Whether torch's compiler made one instruction of the multiplication and the addition.
};

}  // namespace stoker::recipes
