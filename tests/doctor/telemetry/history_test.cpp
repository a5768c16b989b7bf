#include "stoker/doctor/telemetry/history.h"

#include <gtest/gtest.h>

#include "doctor/telemetry/samples.h"

namespace stoker::telemetry {
namespace {

using namespace stoker::test;
using enum Reading;

// On four cores, of which it may use two: a trainer at half a core and a worker at a whole one.
Sample at(double seconds, Scope scope = {}) {
  Sample sample{.time_seconds = seconds, .scope = std::move(scope), .cgroups = {{}}};
  sample.machine.uptime_seconds = 100 + seconds;
  sample.machine.cpus = {{0, seconds, 0}, {1, seconds / 2, seconds / 2}, {2, 0, seconds}, {3, 0, seconds}};
  add_process(sample, 10, 5, "python").stat.user_seconds = seconds / 2;
  add_process(sample, 11, 10, "pt_data_worker").stat.user_seconds = seconds;
  add_card(sample, {10}).util_history = {{0.5, 40}, {0, 60}};
  return sample;
}

JobWindow job_after(std::initializer_list<Sample> samples) {
  History history;
  for (const Sample& sample : samples) history.add(sample);
  return history.window().jobs.at(0);
}

TEST(History, OneSampleGivesNoRates) { EXPECT_EQ(job_after({at(0)}).usage[kCores], std::nullopt); }

TEST(History, DerivesRates) {
  const Usage usage = job_after({at(0), at(2)}).usage;
  EXPECT_EQ(usage[kCores], 1.5);
  EXPECT_EQ(usage[kWorkerCores], 1);
  EXPECT_EQ(usage[kAllowedCores], 2);
  EXPECT_EQ(usage[kIdleCores], 0.5);
  EXPECT_EQ(usage[kIdleForbiddenCores], 2);
  EXPECT_EQ(usage[kGpuShare], 0.5);
  EXPECT_EQ(usage[kReadBytesPerSecond], std::nullopt);
}

TEST(History, AQuotaPutsIdleCoresOffLimits) {
  Sample first = at(0);
  Sample second = at(1);
  first.cgroups[0].cpu = {1.5, 0, 0};
  second.cgroups[0].cpu = {1.5, 10, 9};
  const Usage usage = job_after({first, second}).usage;
  EXPECT_EQ(usage[kAllowedCores], 1.5);
  EXPECT_EQ(usage[kIdleCores], 0);
  EXPECT_EQ(usage[kThrottledShare], 0.9);
}

TEST(History, OthersTakeFromAQuotaOnlyWhatTheMaskLacks) {
  const auto others_cores = [](int busy_cores) {
    Sample first = at(0);
    Sample second = at(1);
    for (Sample* sample : {&first, &second}) {
      sample->cgroups[0].cpu = {.cores = 4};
      sample->machine.cpus.clear();
      sample->processes[1].cpus.clear();
      for (int cpu = 0; cpu < 16; ++cpu) {
        const double busy = cpu < busy_cores ? sample->time_seconds : 0;
        sample->machine.cpus.push_back({cpu, busy, sample->time_seconds - busy});
        sample->processes[1].cpus.push_back(cpu);
      }
    }
    const Usage usage = job_after({first, second}).usage;
    EXPECT_EQ(usage[kQuotaCores], 4);
    return usage[kOthersCores];
  };
  EXPECT_EQ(others_cores(12), 0);
  EXPECT_EQ(others_cores(16), 2.5);
}

TEST(History, DoesWithoutWhatGvisorLacks) {
  Sample first = at(0);
  Sample second = at(2);
  for (Sample* sample : {&first, &second}) {
    sample->machine.cpus = {{0}, {1}, {2}, {3}};
    for (ProcessSample& process : sample->processes) process.cpus.clear();
  }
  const Usage usage = job_after({first, second}).usage;
  EXPECT_EQ(usage[kWorkerRunnableShare], 1);
  EXPECT_EQ(usage[kTrainerRunShare], 0.5);
  EXPECT_EQ(usage[kIdleCores], 2.5);
  EXPECT_EQ(usage[kOthersCores], std::nullopt);
}

TEST(History, WorkOnACardThatNoListedProcessExplainsIsAnotherContainers) {
  const auto others_share = [](std::uint64_t used_bytes, int own_percent) {
    Sample later = at(1);
    later.gpu.cards[0].processes->front().util_percent = own_percent;
    later.gpu.cards[0].memory_used_bytes = used_bytes;
    return job_after({at(0), later}).usage.cards.at("GPU-0").others_share.value();
  };
  EXPECT_EQ(others_share(kGiB, 10), 0);
  EXPECT_EQ(others_share(9 * kGiB, 10), 0.4);
  EXPECT_EQ(others_share(9 * kGiB, 30), 0);
}

TEST(History, ACardThatSharesTheHostsMemoryHasNoLinkToJudge) {
  Sample later = at(1);
  gpu::Card& card = later.gpu.cards[0];
  card.link_generation = card.max_link_generation = card.link_width = 1;
  card.max_link_width = 16;
  EXPECT_EQ(job_after({at(0), later}).usage.cards.at("GPU-0").link_share.value(), 1.0 / 16);
  card.gaps = {{gpu::Topic::kMemory, gpu::Obstacle::kNotSupported}};
  EXPECT_EQ(job_after({at(0), later}).usage.cards.at("GPU-0").link_share.value(), std::nullopt);
}

TEST(History, InductorsCompilersAreNoWorkers) {
  Sample sample = at(0);
  const std::string command = "python /env/torch/_inductor/compile_worker/__main__.py --workers=8";
  add_process(sample, 12, 10, "python", command);
  add_process(sample, 13, 12, "python", command);
  EXPECT_EQ(job_after({sample}).job.workers, std::vector{11});
}

TEST(History, CountsWorkersThatEndAndStartBetweenSamples) {
  Sample later = at(11);
  later.processes[0].stat.reaped_seconds = 10.25;
  later.processes[1].pid = 12;
  later.processes[1].stat.start_seconds = 110.5;
  later.processes[1].stat.user_seconds = 0.5;
  const Usage usage = job_after({at(10), later}).usage;
  EXPECT_EQ(usage[kWorkerCores], 0.75);
  EXPECT_EQ(usage[kWorkerStartsPerSecond], 1);
}

TEST(History, TheDriversHistoryShowsIdlenessFromBeforeTheWatch) {
  Sample first = at(0);
  Sample second = at(1);
  first.gpu.cards[0].util_history = {{12, 0}, {6, 0}, {0, 0}};
  second.gpu.cards[0].util_history = {{0, 0}};
  EXPECT_EQ(job_after({first, second}).gpu_idle_seconds, 13);
  second.gpu.cards[0].util_history = {{0.5, 1}, {0, 0}};
  EXPECT_EQ(job_after({first, second}).gpu_idle_seconds, 0.5);
}

TEST(History, SharedPagesCountOnce) {
  Sample sample = at(0);
  for (ProcessSample& process : sample.processes) process.stat.resident_bytes = 1000;
  EXPECT_EQ(job_after({sample}).host_memory_bytes, 1000);
  EXPECT_FALSE(job_after({sample}).host_memory_is_exact);
  for (ProcessSample& process : sample.processes) process.memory = {.proportional_bytes = 600};
  EXPECT_EQ(job_after({sample}).host_memory_bytes, 1200);
}

TEST(History, AWeekIsBoundedAndLosesNoTime) {
  constexpr int kSamples = 2016;
  History history;
  for (int index = 0; index <= kSamples; ++index) {
    Sample sample = at(index * 300.0, {.pids = {10}, .launched = true});
    ProbeEvent& event = sample.events.emplace_back(ProbeEvent{.pid = 10, .state = LoopState{.phase = "step"}});
    event.loaders = {{.key = std::to_string(index), .times = {.batches = 1}}};
    event.profile.step_lines[std::to_string(index)] = 1;
    history.add(std::move(sample));
  }
  const JobWindow job = history.window().jobs.at(0);
  EXPECT_LE(job.timeline.size(), 400U);
  EXPECT_LE(job.probe->loaders.size(), 32U);
  EXPECT_LE(job.probe->profile.step_lines.size(), 256U);
  EXPECT_EQ(job.usage.seconds, 7 * 24 * 3600);
  EXPECT_EQ(job.usage.loop().batches, kSamples);
}

TEST(History, OtherJobsAreJudgedOverTheWindowOnly) {
  History history;
  for (int second = 0; second < 100; ++second) history.add(at(second, {.window_seconds = 10}));
  EXPECT_NEAR(history.window().jobs.at(0).usage.seconds, 10, 1);
}

TEST(History, WithoutExactReadingsRanksAddUpAndForkedWorkersCountOnlyTheirGrowth) {
  Sample sample;
  add_process(sample, 9, 5, "pt_elastic", "torchrun train.py").anonymous_bytes = 0;
  add_process(sample, 10, 9, "python").anonymous_bytes = 1000;
  add_process(sample, 11, 9, "python").anonymous_bytes = 1000;
  add_process(sample, 12, 11, "pt_data_worker").anonymous_bytes = 1050;
  for (ProcessSample& process : sample.processes) process.stat.resident_bytes = *process.anonymous_bytes + 300;
  add_card(sample, {10, 11});
  EXPECT_EQ(job_after({sample}).host_memory_bytes, 2350);
}

}  // namespace
}  // namespace stoker::telemetry
