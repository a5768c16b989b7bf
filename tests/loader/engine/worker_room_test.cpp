#include "stoker/loader/engine/worker_room.h"

#include <gtest/gtest.h>

namespace stoker::engine {
namespace {

constexpr std::int64_t kMiB = 1 << 20;
constexpr std::int64_t kGiB = 1 << 30;

TEST(WorkerRoom, RanksShareHalfOfTheSpareMemory) {
  const Room room{.memory = host::Capacity{64 * kGiB, 33 * kGiB}};
  EXPECT_EQ(most_workers(room, {kGiB}, 4, 1), 20);
  EXPECT_EQ(most_workers(room, {kGiB}, 4, 8), 6);
}

TEST(WorkerRoom, WorkersGoWhenMemoryIsNearlyUsedUp) {
  const Room room{.memory = host::Capacity{64 * kGiB, 512 * kMiB}};
  EXPECT_EQ(most_workers(room, {200 * kMiB}, 8, 1), 5);
  EXPECT_EQ(most_workers(room, {kMiB}, 8, 1), 1);
}

TEST(WorkerRoom, ASmallDevShmLimitsOnlyBatchesThatGoThroughIt) {
  const Room room{.shared_memory = host::Capacity{64 * kMiB, 50 * kMiB}};
  EXPECT_EQ(most_workers(room, {kGiB, 10 * kMiB}, 2, 1), 4);
  EXPECT_GT(most_workers(room, {kGiB, 0}, 2, 1), 1000);
}

TEST(WorkerRoom, DescriptorsAreEachRanksOwn) {
  EXPECT_EQ(most_workers({.descriptors = host::Capacity{1000, 900}}, {.descriptors = 20}, 2, 8), 22);
}

TEST(WorkerRoom, ReadsThisProcess) {
  const Room room = read_room();
  EXPECT_GT(room.memory.value_or(host::Capacity{}).available_bytes, 0);
  EXPECT_EQ(most_workers(room, {std::int64_t{1} << 60}, 3, 1), 3);
}

}  // namespace
}  // namespace stoker::engine
