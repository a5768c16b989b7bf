#include "stoker/loader/engine/engine.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <algorithm>
#include <thread>

#include "stoker/base/unique_fd.h"
#include "stoker/loader/engine/buffer_pool.h"
#include "stoker/loader/recipes/geometry.h"
#include "support/pictures.h"
#include "support/temp_dir.h"

namespace stoker::engine {
namespace {

using namespace std::chrono_literals;

constexpr Size kOutput{16, 16};
constexpr std::size_t kSampleBytes = 3 * 16 * 16;

class EngineTest : public testing::Test {
 protected:
  EngineTest() {
    pipeline.steps = {recipes::random_resized_crop(plan::Origin::kV1, kOutput, {0.1, 1}, {0.75, 1.3},
                                                   {plan::Filter::kBilinear}, plan::Arithmetic::kPillow)};
    for (int entry = 0; entry < 3 * 256; ++entry) pipeline.table.push_back(entry % 256);
    for (int number = 0; number < 40; ++number) {
      paths.push_back(dir.write(std::to_string(number), test::noisy_jpeg({40 + number, 50}, number)));
    }
  }

  std::unique_ptr<Batch> submit(Engine& engine, std::vector<std::uint8_t>& out) const {
    out.assign(paths.size() * kSampleBytes, 0);
    std::vector<Sample> samples;
    samples.reserve(paths.size());
    for (std::size_t place = 0; place < paths.size(); ++place) {
      samples.push_back({&pipeline, dataset::Location{paths[place]}, place, &out[place * kSampleBytes], kOutput});
    }
    return engine.submit(std::move(samples));
  }

  std::vector<std::uint8_t> run(int threads) const {
    Engine engine(threads);
    std::vector<std::uint8_t> out;
    EXPECT_TRUE(submit(engine, out)->wait(60s));
    return out;
  }

  test::TempDir dir;
  plan::Pipeline pipeline;
  std::vector<std::string> paths;
};

TEST_F(EngineTest, TheResultDoesNotDependOnTheThreads) {
  const std::vector<std::uint8_t> alone = run(1);
  EXPECT_NE(alone, std::vector<std::uint8_t>(alone.size()));
  EXPECT_EQ(run(7), alone);
}

TEST_F(EngineTest, TheThreadCountMayChangeWhileABatchIsMade) {
  const std::vector<std::uint8_t> expected = run(1);
  Engine engine(2);
  std::vector<std::uint8_t> out;
  for (const int threads : {5, 1, 3, 1, 8}) {
    const auto batch = submit(engine, out);
    EXPECT_EQ(engine.set_threads(threads), threads);
    ASSERT_TRUE(batch->wait(60s));
    EXPECT_EQ(out, expected);
  }
}

TEST_F(EngineTest, FilesThatItCannotReadAreLeftForPython) {
  paths[3] = dir.write("text", "not an image");
  paths[9] = dir.path() + "/missing";
  Engine engine(1);
  std::vector<std::uint8_t> out;
  const auto batch = submit(engine, out);
  ASSERT_TRUE(batch->wait(60s));
  EXPECT_EQ(batch->take_declined(), (std::vector{3, 9}));
  EXPECT_TRUE(batch->take_declined().empty());
}

TEST_F(EngineTest, NothingIsWrittenOnceABatchIsDestroyed) {
  Engine engine(4);
  std::vector<std::uint8_t> abandoned;
  std::vector<std::uint8_t> later;
  for (int round = 0; round < 50; ++round) {
    submit(engine, abandoned)->wait(std::chrono::milliseconds(round % 2));
    std::ranges::fill(abandoned, 7);
    ASSERT_TRUE(submit(engine, later)->wait(60s));
    ASSERT_EQ(std::ranges::count(abandoned, 7), std::ssize(abandoned));
  }
}

TEST_F(EngineTest, ReadsThatBlockStartReadAheadAndChangeNoPixel) {
  const std::vector<std::uint8_t> expected = run(1);
  // Opening a pipe blocks, as a cold file does.
  constexpr std::size_t kSlow = 4;
  for (std::size_t place = 0; place < kSlow; ++place) {
    paths[place] += ".pipe";
    ASSERT_EQ(::mkfifo(paths[place].c_str(), 0600), 0);
  }
  Engine engine(1);
  EXPECT_FALSE(engine.reads_ahead());
  std::vector<std::uint8_t> out;
  const auto batch = submit(engine, out);
  for (std::size_t place = 0; place < kSlow; ++place) {
    while (!UniqueFd(::open(paths[place].c_str(), O_WRONLY | O_NONBLOCK))) std::this_thread::sleep_for(20ms);
    std::this_thread::sleep_for(20ms);
  }
  ASSERT_TRUE(batch->wait(60s));
  EXPECT_TRUE(engine.reads_ahead());
  EXPECT_TRUE(std::equal(out.begin() + kSlow * kSampleBytes, out.end(), expected.begin() + kSlow * kSampleBytes));
}

TEST(BufferPool, ReusesOnlyWhatWasLetGoAndKeepsABoundedNumber) {
  BufferPool pool(2);
  auto held = pool.take(3 << 20);
  const std::uint8_t* address = held.get();
  EXPECT_NE(pool.take(3 << 20).get(), address);
  held.reset();
  EXPECT_EQ(pool.take(1 << 20).get(), address);
  std::vector many{pool.take(10), pool.take(10), pool.take(10), pool.take(10)};
  many.clear();
  EXPECT_EQ(pool.idle_count(), 2U);
}

TEST(BufferPool, ABufferOutlivesItsPool) {
  const auto buffer = BufferPool(1).take(3 << 20);
  buffer.get()[(3 << 20) - 1] = 5;
  EXPECT_EQ(buffer.get()[(3 << 20) - 1], 5);
}

}  // namespace
}  // namespace stoker::engine
