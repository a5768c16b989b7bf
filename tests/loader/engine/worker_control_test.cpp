#include "stoker/loader/engine/worker_control.h"

#include <gtest/gtest.h>

#include <string>
#include <tuple>

#include "loader/engine/simulated_job.h"
#include "stoker/base/error.h"

namespace stoker::engine {
namespace {

constexpr int kMost = 128;

struct Fixed {
  double best_rate = 0;
  int needed = 0;  // The fewest workers that come within 1% of it.
};

Fixed try_fixed_counts(WorkerKind kind, const Workload& workload) {
  std::vector<std::pair<int, double>> rates;
  Fixed fixed;
  for (int workers = 1; workers <= kMost; ++workers) {
    rates.emplace_back(workers, SimulatedJob(kind, workload, workers).steady_rate());
    fixed.best_rate = std::max(fixed.best_rate, rates.back().second);
  }
  fixed.needed = std::ranges::find_if(rates, [&](auto each) { return each.second >= 0.99 * fixed.best_rate; })->first;
  return fixed;
}

class Simulated : public testing::TestWithParam<std::tuple<WorkerKind, int>> {
 protected:
  // Runs for five seconds, and returns the rate after them as a share of the best fixed count's.
  double share_of_best(Workload workload) {
    workload.cores = cores;
    job.workload = workload;
    fixed = try_fixed_counts(kind, workload);
    job.run(5, &control);
    workers = control.workers();
    return job.run(10, &control) / fixed.best_rate;
  }

  const WorkerKind kind = std::get<0>(GetParam());
  const int cores = std::get<1>(GetParam());
  const int start = std::min(cores, kind == WorkerKind::kThread ? 16 : 2);
  WorkerControl control{kind, start, cores, kMost};
  SimulatedJob job{kind, {}, start};
  Fixed fixed;
  int workers = 0;
};

TEST_P(Simulated, AFixedCountRunsAtItsSteadyRate) {
  job.workload = {.cores = cores, .cpu_seconds = 0.02, .storage_seconds = 0.05};
  EXPECT_NEAR(job.run(10) / job.steady_rate(), 1, 0.02);
}

TEST_P(Simulated, WorkThatComputesTakesTheCoresAndNoMore) {
  EXPECT_GE(share_of_best({.cpu_seconds = 0.1}), 0.95);
  EXPECT_EQ(job.most_used, cores);
}

TEST_P(Simulated, WorkersThatWaitOutnumberTheCores) {
  EXPECT_GE(share_of_best({.cpu_seconds = 0.01, .storage_seconds = 0.1}), 0.95);
  EXPECT_GE(workers, std::min(4 * cores, kMost));
}

TEST_P(Simulated, WorkersThatCollideAreNoReasonToStopEarly) {
  // Threads cannot tell their time in the queue from their time on a core.
  const double least = kind == WorkerKind::kThread ? 0.85 : 0.95;
  EXPECT_GE(share_of_best({.cpu_seconds = 0.02, .storage_seconds = 0.08, .collides = true}), least);
}

TEST_P(Simulated, StorageThatIsSaturatedGetsNoCrowd) {
  EXPECT_GE(share_of_best({.cpu_seconds = 0.002, .storage_seconds = 0.1, .storage_lanes = 12}), 0.95);
  job.run(30, &control);
  EXPECT_LE(control.workers(), 24);
}

TEST_P(Simulated, ASlowModelKeepsAtMostOneSpareWorker) {
  for (const double busy_cores : {0.8, 0.45, 0.1}) {
    const double step_seconds = 0.02;
    EXPECT_GE(share_of_best({.cpu_seconds = step_seconds * cores * busy_cores / 4, .step_seconds = step_seconds}),
              0.95);
    EXPECT_LE(workers, fixed.needed + 1) << busy_cores;
  }
}

TEST_P(Simulated, FollowsAJobThatChanges) {
  const Workload slow_model{.cpu_seconds = 0.05, .step_seconds = 0.08};
  EXPECT_GE(share_of_best(slow_model), 0.95);
  EXPECT_LE(workers, fixed.needed + 1);
  EXPECT_GE(share_of_best({.cpu_seconds = 0.01, .storage_seconds = 0.2, .step_seconds = 0.015}), 0.95);
  EXPECT_GE(share_of_best({.cpu_seconds = 0.05}), 0.95);
  EXPECT_LE(control.workers(), cores);
  job.run(5, &control);
  share_of_best(slow_model);
  EXPECT_LE(control.workers(), fixed.needed + 1);
}

TEST_P(Simulated, NoiseCostsLittle) {
  EXPECT_GE(share_of_best({.cpu_seconds = 0.05, .storage_seconds = 0.05, .jitter = 0.5}), 0.9);
}

TEST_P(Simulated, CoresThatOthersTakeAreLeftToThem) {
  const Workload workload{.cores = std::max(cores / 4, 1), .cpu_seconds = 0.05, .crowding = 0.01};
  job.workload = workload;
  job.run(15, &control);
  EXPECT_GE(job.run(30, &control), 0.93 * try_fixed_counts(kind, workload).best_rate);
}

TEST_P(Simulated, ALimitHoldsAtOnceAndCanBeLifted) {
  job.workload = {.cores = cores, .cpu_seconds = 0.01, .storage_seconds = 0.1};
  job.run(5, &control);
  control.set_most(3);
  EXPECT_EQ(control.workers(), 3);
  job.most_used = 0;
  job.run(10, &control);
  EXPECT_EQ(job.most_used, 3);
  control.set_most(kMost);
  job.run(5, &control);
  EXPECT_GT(control.workers(), 6);
}

std::string name_of(const testing::TestParamInfo<Simulated::ParamType>& test) {
  const auto [kind, cores] = test.param;
  return (kind == WorkerKind::kThread ? "ThreadsOn" : "ProcessesOn") + std::to_string(cores);
}

INSTANTIATE_TEST_SUITE_P(Cores, Simulated,
                         testing::Combine(testing::Values(WorkerKind::kThread, WorkerKind::kProcess),
                                          testing::Values(1, 2, 8, 32, 128)),
                         name_of);

TEST(WorkerControl, TheWaitAtAnEpochsStartAddsNoWorker) {
  WorkerControl control(WorkerKind::kThread, 2, 16, kMost);
  for (int epoch = 0; epoch < 20; ++epoch) {
    control.begin_epoch();
    EXPECT_EQ(control.observe({1, 1, 0.15, 0, 64, 2}), 2);
    for (int batch = 0; batch < 5; ++batch) EXPECT_EQ(control.observe({0.1, 0, 0.15, 0, 64, 2}), 2);
  }
}

TEST(WorkerControl, APauseTakesNoWorkerAway) {
  WorkerControl control(WorkerKind::kThread, 8, 16, kMost);
  for (int batch = 0; batch < 100; ++batch) {
    EXPECT_EQ(control.observe({batch % 25 == 24 ? 60 : 0.1, 0, 0.7, 0, 64, 2}), 8);
  }
}

TEST(WorkerControl, ALongerStepInALoopThatWaitsTakesNoWorkerAway) {
  for (const double step_seconds : {0.17, 0.25, 0.38}) {
    WorkerControl control(WorkerKind::kThread, 2, 2, kMost);
    for (int round = 0; round < 30; ++round) {
      for (int batch = 0; batch < 3 + round; ++batch) ASSERT_EQ(control.observe({0.04, 0.039, 0.08, 0, 64, 2}), 2);
      ASSERT_EQ(control.observe({step_seconds, 0, 0.08, 0, 64, 2}), 2);
      ASSERT_EQ(control.observe({0.001, 0, 0.08, 0, 64, 2}), 2);
    }
  }
}

// As when the first epoch read slow storage, and the later ones read the page cache.
TEST(WorkerControl, ACrowdGoesEvenIfEpochsAreShorterThanItsRound) {
  for (const auto& [blocked_seconds, expected] : {std::pair{0.0, 2}, std::pair{0.9, 32}}) {
    WorkerControl control(WorkerKind::kProcess, 32, 2, kMost);
    for (int epoch = 0; epoch < 3; ++epoch) {
      control.begin_epoch();
      for (int batch = 0; batch < 20; ++batch) control.observe({0.05, 0.05, 1.6, blocked_seconds, 8, 20 - batch, 0.6});
    }
    EXPECT_EQ(control.workers(), expected);
  }
}

TEST(WorkerControl, EmptyReadingsLeaveAUsableCount) {
  WorkerControl control(WorkerKind::kProcess, 4, 4, 8);
  for (int batch = 0; batch < 1000; ++batch) {
    const double seconds = batch < 100 ? 0 : 0.1;
    const int workers = control.observe({seconds, seconds});
    ASSERT_TRUE(workers >= 1 && workers <= 8) << workers;
  }
  EXPECT_THROW(WorkerControl(WorkerKind::kThread, 0, 4, 8), Error);
}

}  // namespace
}  // namespace stoker::engine
