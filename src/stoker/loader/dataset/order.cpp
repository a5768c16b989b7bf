#include "stoker/loader/dataset/order.h"

#include <algorithm>
#include <bit>

#include "stoker/base/error.h"
#include "stoker/base/keyed_random.h"

namespace stoker::dataset {
namespace {

// On fewer bits, a Feistel network favours some orders.
constexpr int kLeastHalfBits = 4;

std::uint64_t checked(std::uint64_t size) {
  if (size == 0) throw Error("cannot shuffle an empty dataset");
  return size;
}

}  // namespace

Permutation::Permutation(std::uint64_t size, std::uint64_t key)
    : size_(size), half_bits_(std::max(kLeastHalfBits, (static_cast<int>(std::bit_width(size - 1)) + 1) / 2)) {
  KeyedRandom random(key);
  for (std::uint64_t& round_key : round_keys_) round_key = random.bits();
}

std::uint64_t Permutation::operator()(std::uint64_t place) const {
  const std::uint64_t mask = (std::uint64_t{1} << half_bits_) - 1;
  do {
    std::uint64_t left = place >> half_bits_;
    std::uint64_t right = place & mask;
    for (const std::uint64_t round_key : round_keys_) {
      left = std::exchange(right, left ^ (KeyedRandom(round_key ^ right).bits() & mask));
    }
    place = left << half_bits_ | right;
  } while (place >= size_);
  return place;
}

Order::Order(std::uint64_t size, std::uint64_t key, std::uint64_t block_size)
    : size_(checked(size)),
      key_(key),
      block_size_(std::min(block_size, size)),
      shift_(KeyedRandom(~key).below(size_)),
      permutation_(block_size_ == 0 ? size : size / block_size_, key) {}

std::uint64_t Order::row_at(std::uint64_t place) const {
  place %= size_;
  if (block_size_ == 0) return permutation_(place);
  const std::uint64_t start = place - place % window_size();
  const Permutation mix(std::min(window_size(), size_ - start), KeyedRandom::derive(key_, start));
  return unmixed_row_at(start + mix(place - start));
}

std::uint64_t Order::unmixed_row_at(std::uint64_t place) const {
  const std::uint64_t block = place / block_size_;
  const bool is_whole = block < size_ / block_size_;
  return ((is_whole ? permutation_(block) : block) * block_size_ + place % block_size_ + shift_) % size_;
}

std::vector<Order::Run> Order::window_at(std::uint64_t place) const {
  std::vector<Run> runs;
  if (block_size_ == 0) return runs;
  const std::uint64_t start = place % size_ / window_size() * window_size();
  for (place = start; place < std::min(size_, start + window_size()); place += block_size_) {
    const std::uint64_t first = unmixed_row_at(place);
    const std::uint64_t end = first + std::min(block_size_, size_ - place);
    runs.push_back({first, std::min(end, size_)});
    if (end > size_) runs.push_back({0, end - size_});
  }
  std::ranges::sort(runs, {}, &Run::first);
  return runs;
}

}  // namespace stoker::dataset
