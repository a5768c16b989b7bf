#include "stoker/base/cache_size.h"

#include <gtest/gtest.h>

namespace stoker {
namespace {

constexpr double kMiB = 1 << 20;

std::string advised(double needed_mib, double room_mib) {
  return size_as_typed(cache_bytes_to_advise(needed_mib * kMiB, room_mib * kMiB));
}

TEST(CacheSize, IsARoundFigureWithAMargin) {
  EXPECT_EQ(advised(0.01, 8192), "1MiB");
  EXPECT_EQ(advised(412, 8192), "460MiB");
  EXPECT_EQ(advised(5000, 8192), "6GiB");
}

TEST(CacheSize, StaysWithinTheRoom) {
  EXPECT_EQ(advised(5000, 1999), "1900MiB");
  EXPECT_EQ(cache_bytes_to_advise(kMiB, kMiB / 2), 0);
  EXPECT_EQ(cache_bytes_to_advise(kMiB, 0), 0);
}

}  // namespace
}  // namespace stoker
