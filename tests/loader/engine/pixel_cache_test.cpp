#include "stoker/loader/engine/pixel_cache.h"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "stoker/base/error.h"
#include "support/pictures.h"
#include "support/temp_dir.h"

namespace stoker::engine {
namespace {

constexpr std::int64_t kMiB = 1 << 20;
constexpr Size kSize{128, 64};

class PixelCacheTest : public testing::Test {
 protected:
  static void keep(PixelCache& cache, std::uint64_t key) {
    Scratch pixels;
    Scratch memory;
    const ImageView image = interleaved_image(pixels, kSize, 3, 3);
    test::fill_with_noise(image, key);
    cache.keep(key, image, memory);
  }

  // How many of the keys up to `last` it has. Each must have its own pixels.
  static int count_kept(PixelCache& cache, int last) {
    Scratch pixels;
    const ImageView expected = planar_image(pixels, kSize, 3);
    int kept = 0;
    for (int key = 1; key <= last; ++key) {
      const std::optional<ImageView> found = cache.find(key);
      if (!found) continue;
      test::fill_with_noise(expected, key);
      EXPECT_TRUE(test::same_pixels(*found, expected)) << key;
      ++kept;
    }
    return kept;
  }

  test::TempDir dir;  // Its name keeps tests that run together apart.
};

TEST_F(PixelCacheTest, KeepsTheShareThatFitsWhateverTheThreadsAndNeverEvicts) {
  PixelCache cache(dir.path(), 100, kMiB);
  const auto offer_all = [&] {
    for (int key = 1; key <= 100; ++key) keep(cache, key);
  };
  std::thread other(offer_all);
  offer_all();
  other.join();
  const int kept = count_kept(cache, 100);
  EXPECT_EQ(kept, (kMiB - (256 << 10)) / (3 * kSize.pixels()));
  EXPECT_LE(cache.used_bytes(), kMiB);
  offer_all();
  EXPECT_EQ(count_kept(cache, 100), kept);
  EXPECT_EQ(cache.hits(), 2U * kept);
}

TEST_F(PixelCacheTest, IsSharedByNameAndEndsWithItsLastHolderEvenIfKilled) {
  std::array<int, 2> ready{};
  ASSERT_EQ(::pipe(ready.data()), 0);
  const pid_t child = ::fork();
  if (child == 0) {
    PixelCache theirs(dir.path(), 10, kMiB);
    keep(theirs, 1);
    ::close(ready[1]);
    ::pause();
  }
  ::close(ready[1]);
  char byte = 0;
  EXPECT_EQ(::read(ready[0], &byte, 1), 0);
  {
    PixelCache ours(dir.path(), 10, kMiB);
    PixelCache unrelated(dir.path() + "/other", 10, kMiB);
    ::kill(child, SIGKILL);
    ::waitpid(child, nullptr, 0);
    EXPECT_EQ(count_kept(ours, 1), 1);
    EXPECT_EQ(count_kept(unrelated, 1), 0);
  }
  PixelCache later(dir.path(), 10, kMiB);
  EXPECT_EQ(count_kept(later, 1), 0);
}

TEST_F(PixelCacheTest, ShrinksToTheMemoryThatThereIsAtTheStartAndLater) {
  std::int64_t available = 8 * kMiB;
  PixelCache cache(dir.path(), 100, 1000 * kMiB, [&] { return host::Capacity{16 * kMiB, available}; });
  EXPECT_EQ(cache.capacity_bytes(), 6 * kMiB);
  for (int key = 1; key <= 100; ++key) {
    if (key == 20) available = kMiB / 2;
    keep(cache, key);
  }
  EXPECT_NEAR(count_kept(cache, 100), 22, 3);
  EXPECT_LT(cache.capacity_bytes(), kMiB);
  EXPECT_THROW(PixelCache(dir.path(), 1, kMiB, [] { return host::Capacity{kMiB, 1000}; }), Error);
}

TEST_F(PixelCacheTest, StaysWithinTheLimitOnFileSize) {
  rlimit before{};
  ::getrlimit(RLIMIT_FSIZE, &before);
  const rlimit lowered{kMiB, before.rlim_max};
  ::setrlimit(RLIMIT_FSIZE, &lowered);
  PixelCache cache(dir.path(), 100, 100 * kMiB);
  for (int key = 1; key <= 100; ++key) keep(cache, key);
  ::setrlimit(RLIMIT_FSIZE, &before);
  EXPECT_NEAR(count_kept(cache, 100), 26, 2);
}

TEST_F(PixelCacheTest, MoreImagesThanItWasToldOfAreTurnedAway) {
  PixelCache cache(dir.path(), 1, 100 * kMiB);
  for (int key = 1; key <= 100; ++key) keep(cache, key);
  EXPECT_EQ(count_kept(cache, 100), 48);
}

TEST_F(PixelCacheTest, AKeyChangesWithItsFile) {
  const dataset::Location file{dir.write("image", "one")};
  const auto before = PixelCache::key_of(file);
  EXPECT_EQ(PixelCache::key_of(file), before.value());
  EXPECT_NE(PixelCache::key_of({file.path, dataset::Location::Part{1, 1}}), before);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  dir.write("image", "two");
  EXPECT_NE(PixelCache::key_of(file), before);
  EXPECT_EQ(PixelCache::key_of({file.path + "-missing"}), std::nullopt);
}

}  // namespace
}  // namespace stoker::engine
