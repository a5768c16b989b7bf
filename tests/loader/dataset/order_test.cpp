#include "stoker/loader/dataset/order.h"

#include <gmock/gmock.h>

#include <map>
#include <set>

namespace stoker::dataset {
namespace {

std::vector<std::uint64_t> rows_of(const Order& order, std::uint64_t first, std::uint64_t end) {
  std::vector<std::uint64_t> rows;
  for (std::uint64_t place = first; place < end; ++place) rows.push_back(order.row_at(place));
  return rows;
}

TEST(Order, HasEveryRowOnce) {
  for (const std::uint64_t size : {1, 2, 3, 255, 256, 257, 1025}) {
    for (const std::uint64_t block_size : {0, 1, 7, 5000}) {
      const std::vector<std::uint64_t> rows = rows_of(Order(size, size, block_size), 0, size);
      const std::set<std::uint64_t> distinct(rows.begin(), rows.end());
      EXPECT_EQ(distinct.size(), size);
      EXPECT_EQ(*distinct.rbegin(), size - 1);
    }
  }
}

TEST(Order, FavoursNoPermutation) {
  std::map<std::vector<std::uint64_t>, int> counts;
  for (std::uint64_t key = 0; key < 2400; ++key) ++counts[rows_of(Order(4, key), 0, 4)];
  ASSERT_EQ(counts.size(), 24U);
  double chi_square = 0;
  for (const auto& [rows, count] : counts) chi_square += (count - 100) * (count - 100) / 100.0;
  EXPECT_LT(chi_square, 49.7);  // One chance in a thousand.
}

TEST(Order, AWindowsRunsAreTheRowsThatItDraws) {
  constexpr std::uint64_t kSize = 1000;
  const Order order(kSize, 5, 7);
  for (std::uint64_t start = 0; start < kSize; start += order.window_size()) {
    std::vector<std::uint64_t> drawn = rows_of(order, start, std::min(kSize, start + order.window_size()));
    std::ranges::sort(drawn);
    std::vector<std::uint64_t> read;
    for (const auto& [first, end] : order.window_at(start + 3)) {
      for (std::uint64_t row = first; row < end; ++row) read.push_back(row);
    }
    EXPECT_EQ(read, drawn);
  }
}

// Saved loader states resume on these.
TEST(Order, NeverChanges) {
  EXPECT_THAT(rows_of(Order(50'000'000, 1), 0, 3), testing::ElementsAre(7765149, 31635503, 27242629));
  EXPECT_THAT(rows_of(Order(50'000'000, 1, 64), 0, 3), testing::ElementsAre(45352686, 24251237, 13894748));
}

}  // namespace
}  // namespace stoker::dataset
