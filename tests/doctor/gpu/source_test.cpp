#include "stoker/doctor/gpu/source.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <thread>

#include "stoker/base/file.h"
#include "support/temp_dir.h"

namespace stoker::gpu {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;

// Fields are separated by spaces here, and by tabs in the file.
constexpr std::string_view kCard =
    "card uuid=GPU-a name=T4 capability=75 minor_number=3 total_bytes=16000 reserved_bytes=400 used_bytes=1000 "
    "temperature_celsius=40 idle_milliwatts=26780 busy_milliwatts=26780 limit_milliwatts=70000 clock_mhz=585 "
    "max_clock_mhz=1590 clock_reasons=4 link_generation=1 max_link_generation=3 link_width=8 max_link_width=16";

class SourceTest : public testing::Test {
 protected:
  // In `lines`, @ stands for a card that supports everything.
  void set_scene(std::string_view lines, std::string_view driver = "") {
    std::string scene = "driver version=590.48.01 cuda=13010 " + std::string(driver) + "\n";
    for (const char c : lines) scene += c == '@' ? kCard : std::string_view(&c, 1);
    std::ranges::replace(scene, ' ', '\t');
    write_file_atomically(folder_.path() + "/scene", scene);
  }

  std::unique_ptr<Source> open(int branch = 590, double timeout_seconds = 20) {
    ::setenv("NVML_DOUBLE_SCENE", folder_.path().c_str(), 1);
    return open_nvml({.library = NVML_DOUBLES "/" + std::to_string(branch) + "/libnvidia-ml.so.1",
                      .start_timeout_seconds = std::max(timeout_seconds, 1.0),
                      .read_timeout_seconds = timeout_seconds});
  }

  Card read_card(std::string_view lines, std::string_view driver = "") {
    set_scene(lines, driver);
    return open()->read().cards.at(0);
  }

 private:
  test::TempDir folder_;
};

template <typename Condition>
bool eventually(Source& source, Condition condition) {
  for (int attempt = 0; attempt < 500; ++attempt) {
    if (condition(source.read())) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return false;
}

class EveryDriver : public SourceTest, public testing::WithParamInterface<int> {};
INSTANTIATE_TEST_SUITE_P(, EveryDriver, testing::Values(470, 535, 590));

TEST_P(EveryDriver, GivesEveryReading) {
  set_scene(
      "@\nprocess pid=7 memory_bytes=100 util=56\nprocess pid=8 memory_bytes=200\n"
      "process pid=8 memory_bytes=200 kind=G\nprocess pid=5 memory_bytes=300 kind=G");
  Snapshot snapshot = open(GetParam())->read();
  EXPECT_EQ(snapshot.driver_version, "590.48.01");
  EXPECT_EQ(snapshot.cuda_version, 13010);
  Card& card = snapshot.cards.at(0);
  card.util_history.clear();
  const Card expected = {.uuid = "GPU-a",
                         .name = "T4",
                         .minor_number = 3,
                         .compute_capability = 75,
                         .memory_total_bytes = 16000,
                         .memory_used_bytes = 1000,
                         .memory_free_bytes = GetParam() == 470 ? 15000 : 14600,
                         .util_percent = 56,
                         .memory_util_percent = 28,
                         .processes = {{{5, 300, 0, true}, {7, 100, 56, false}, {8, 200, 0, false}}},
                         .temperature_celsius = 40,
                         .power_watts = 27,
                         .power_limit_watts = 70,
                         .sm_clock_mhz = 585,
                         .max_sm_clock_mhz = 1590,
                         .clock_reasons = kPowerCap,
                         .link_generation = 1,
                         .max_link_generation = 3,
                         .link_width = 8,
                         .max_link_width = 16};
  EXPECT_EQ(card, expected);
}

TEST_F(SourceTest, KeepsASawToothAndNeverRepeatsAPeriod) {
  set_scene("@ util=100,0,0");
  const auto source = open();
  std::vector<UtilPoint> history = source->read().cards.at(0).util_history;
  ASSERT_GE(history.size(), 71U);
  EXPECT_NEAR(history.front().age_seconds - history.back().age_seconds, 11.8, 0.2);
  ASSERT_TRUE(eventually(*source, [&](const Snapshot& snapshot) {
    std::ranges::copy(snapshot.cards.at(0).util_history, std::back_inserter(history));
    return history.size() >= 75;
  }));
  for (std::size_t i = 2; i < history.size(); ++i) {
    EXPECT_EQ(history[i].percent + history[i - 1].percent + history[i - 2].percent, 100) << i;
  }
}

TEST_F(SourceTest, FallsBackToTheRateWhereThereIsNoHistory) {
  const Card card = read_card("@ util=56\nfault call=nvmlDeviceGetSamples result=3");
  EXPECT_THAT(card.util_history, ElementsAre(UtilPoint{0, 56}));
  EXPECT_THAT(card.gaps, IsEmpty());
}

TEST_F(SourceTest, SaysWhyThereIsNoDriver) {
  EXPECT_EQ(open_nvml({.library = "libno-such-nvml.so.1"})->read().obstacle, Obstacle::kNoLibrary);
  EXPECT_EQ(open()->read().obstacle, Obstacle::kDriverNotLoaded);
  set_scene("fault call=nvmlInit result=18");
  EXPECT_EQ(open()->read().obstacle, Obstacle::kVersionMismatch);
}

TEST(MissingSymbols, AreAnObstacleAndNoCrash) {
  EXPECT_EQ(open_nvml({.library = "libm.so.6"})->read().obstacle, Obstacle::kMissingSymbol);
}

TEST_F(SourceTest, AnUnsupportedReadingIsUnknownNotZero) {
  const Card card = read_card("@\nprocess pid=7\nfault call=nvmlDeviceGetPowerUsage result=3");
  EXPECT_EQ(card.power_watts, std::nullopt);
  EXPECT_EQ(card.power_limit_watts, 70);
  EXPECT_EQ(card.processes->at(0).memory_bytes, std::nullopt);
  EXPECT_THAT(card.gaps, ElementsAre(Gap{Topic::kProcessMemory, Obstacle::kNotSupported},
                                     Gap{Topic::kPower, Obstacle::kNotSupported}));
}

TEST_F(SourceTest, ReadsAMigCardThroughItsInstances) {
  const Card card = read_card("@ mig_instances=4\nprocess pid=7 memory_bytes=100");
  EXPECT_TRUE(card.mig);
  EXPECT_EQ(card.memory_total_bytes, 16000U);
  EXPECT_EQ(card.memory_used_bytes, 1000U);
  EXPECT_EQ(card.util_percent, std::nullopt);
  EXPECT_THAT(*card.processes, ElementsAre(Process{7, 100}));
  EXPECT_THAT(card.gaps, Contains(Gap{Topic::kUtil, Obstacle::kMig}));
}

TEST_F(SourceTest, WorkCreditedToSomeoneElseDoesNotMakeAProcessIdle) {
  const Card contained = read_card("@\nprocess pid=7 memory_bytes=1 util=90", "util_pid_offset=1000");
  EXPECT_EQ(contained.processes->at(0).util_percent, std::nullopt);
  const Card mps = read_card("@\nprocess pid=7 memory_bytes=1 util=90\nprocess pid=8 memory_bytes=1 kind=M");
  EXPECT_EQ(mps.processes->at(1).util_percent, std::nullopt);
}

TEST_F(SourceTest, ALostCardKeepsItsNameAndCostsNoOtherCard) {
  set_scene("@\n@");
  const auto source = open();
  source->read();
  set_scene("@\n@\nfault call=nvml card=0 result=15");
  const Snapshot snapshot = source->read();
  EXPECT_EQ(snapshot.cards.at(0).uuid, "GPU-a");
  EXPECT_EQ(snapshot.cards.at(0).memory_used_bytes, std::nullopt);
  EXPECT_THAT(snapshot.cards.at(0).gaps, ElementsAre(Gap{Topic::kAll, Obstacle::kCardLost}));
  EXPECT_THAT(snapshot.cards.at(1).gaps, IsEmpty());
}

TEST_F(SourceTest, ACallThatHangsCostsOnlyItsReadingUntilItReturns) {
  set_scene("@\n@\nfault call=nvmlDeviceGetTemperature card=0 result=hang");
  const auto source = open(590, 0.3);
  EXPECT_TRUE(eventually(*source, [](const Snapshot& snapshot) {
    return snapshot.cards.size() == 2 && snapshot.cards[1].gaps.empty() && snapshot.cards[0].link_width == 8 &&
           snapshot.cards[0].gaps == std::vector<Gap>{{Topic::kTemperature, Obstacle::kTimedOut}};
  }));
  set_scene("@\n@");
  EXPECT_TRUE(eventually(*source, [](const Snapshot& now) { return now.cards.at(0).temperature_celsius == 40; }));
}

TEST_F(SourceTest, AWedgedCardStrandsFewThreads) {
  set_scene("@");
  const auto source = open(590, 0.1);
  ASSERT_TRUE(eventually(*source, [](const Snapshot& now) { return !now.cards.empty() && now.cards[0].gaps.empty(); }));
  set_scene("@\nfault call=nvml card=0 result=hang");
  for (int i = 0; i < 20; ++i)
    EXPECT_THAT(source->read().cards.at(0).gaps, Contains(Gap{Topic::kAll, Obstacle::kTimedOut}));
  EXPECT_LE(std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task")), 5);
}

TEST_F(SourceTest, ACardThatVanishesDuringAHungCallIsLost) {
  set_scene("@");
  const auto source = open(590, 0.1);
  ASSERT_TRUE(eventually(*source, [](const Snapshot& now) { return !now.cards.empty() && now.cards[0].gaps.empty(); }));
  set_scene("@\nfault call=nvmlDeviceGetTemperature card=0 result=hang");
  ASSERT_TRUE(eventually(*source, [](const Snapshot& now) {
    return now.cards.at(0).gaps == std::vector<Gap>{{Topic::kTemperature, Obstacle::kTimedOut}};
  }));
  set_scene("");
  std::this_thread::sleep_for(std::chrono::milliseconds(100));  // The stranded thread wakes, and finds no card.
  EXPECT_TRUE(eventually(*source, [](const Snapshot& now) {
    return now.cards.at(0).gaps == std::vector<Gap>{{Topic::kAll, Obstacle::kCardLost}};
  }));
}

TEST_F(SourceTest, ADriverThatStartsLateShowsUpLater) {
  set_scene("@\nfault call=nvmlInit result=hang");
  const auto source = open(590, 1);
  EXPECT_EQ(source->read().obstacle, Obstacle::kTimedOut);
  set_scene("@");
  EXPECT_TRUE(eventually(*source, [](const Snapshot& snapshot) { return snapshot.cards.size() == 1; }));
}

}  // namespace
}  // namespace stoker::gpu
