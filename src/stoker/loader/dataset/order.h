#pragma once

#include <array>
#include <cstdint>
#include <vector>

// Orders of samples that take no memory for each. Saved loader states resume on them, so they must never change.
namespace stoker::dataset {

// A shuffle of the numbers under `size`, of which any place can be computed alone: a Feistel network on the next power
// of four, applied again until the result is in range.
class Permutation {
 public:
  Permutation(std::uint64_t size, std::uint64_t key);

  // `place` is under `size`.
  std::uint64_t operator()(std::uint64_t place) const;

 private:
  std::uint64_t size_;
  int half_bits_;
  std::array<std::uint64_t, 8> round_keys_;
};

// One epoch's shuffle. With a block size, blocks of that many neighbours come in random order, and the samples of each
// window of kBlocksInWindow blocks are mixed.
class Order {
 public:
  static constexpr std::uint64_t kBlocksInWindow = 32;

  struct Run {
    std::uint64_t first;
    std::uint64_t end;
  };

  // A `block_size` of zero asks for a true shuffle.
  Order(std::uint64_t size, std::uint64_t key, std::uint64_t block_size = 0);

  // Places past the end start again, which is how ranks are padded to one length.
  std::uint64_t row_at(std::uint64_t place) const;

  std::uint64_t window_size() const { return block_size_ * kBlocksInWindow; }
  // The runs of rows in the window that holds `place`. Only with a block size.
  std::vector<Run> window_at(std::uint64_t place) const;

 private:
  // The row at a place before the windows are mixed.
  std::uint64_t unmixed_row_at(std::uint64_t place) const;

  std::uint64_t size_;
  std::uint64_t key_;
  std::uint64_t block_size_;
  std::uint64_t shift_;  // So that blocks have other bounds in each epoch.
  Permutation permutation_;
};

}  // namespace stoker::dataset
