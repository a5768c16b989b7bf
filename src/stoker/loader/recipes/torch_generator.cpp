#include "stoker/loader/recipes/torch_generator.h"

#include <array>
#include <cmath>

#include "stoker/base/error.h"

namespace stoker::recipes {

constexpr int kWords = 624;
constexpr int kShift = 397;

// A Mersenne Twister, with each 32-bit word stored in 64.
struct TorchGenerator::State {
  std::uint64_t seed;
  std::int32_t left;
  std::int32_t seeded;
  std::uint64_t next;
  std::array<std::uint64_t, kWords> words;
};

TorchGenerator::TorchGenerator(std::span<std::uint8_t> state, bool fuses_uniform)
    : state_(reinterpret_cast<State*>(state.data())), fuses_uniform_(fuses_uniform) {
  if (state.size() < sizeof(State)) throw Error("expected a generator's state, found {} bytes", state.size());
}

std::uint32_t TorchGenerator::next() {
  auto& words = state_->words;
  if (--state_->left <= 0 || state_->next >= kWords) {
    for (int at = 0; at < kWords; ++at) {
      const std::uint64_t mixed = (words[at] & 0x80000000) | (words[(at + 1) % kWords] & 0x7FFFFFFF);
      words[at] = words[(at + kShift) % kWords] ^ (mixed >> 1) ^ (mixed % 2 * 0x9908B0DF);
    }
    state_->left = kWords;
    state_->next = 0;
  }
  auto word = static_cast<std::uint32_t>(words[state_->next++]);
  word ^= word >> 11;
  word ^= (word << 7) & 0x9D2C5680;
  word ^= (word << 15) & 0xEFC60000;
  return word ^ (word >> 18);
}

float TorchGenerator::uniform(float low, float high) {
  const float unit = static_cast<float>(next() & 0xFFFFFF) / (1 << 24);
  const float value = fuses_uniform_ ? std::fma(unit, high - low, low) : unit * (high - low) + low;
  return value == high ? low : value;
}

}  // namespace stoker::recipes
