#include "stoker/doctor/telemetry/jobs.h"

#include <gmock/gmock.h>

#include "doctor/telemetry/samples.h"

namespace stoker::telemetry {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using namespace stoker::test;

TEST(Jobs, RanksOfOneLaunchAreOneJob) {
  Sample sample;
  add_process(sample, 5, 1, "bash", "bash");
  add_process(sample, 10, 5, "pt_elastic", "python /bin/torchrun train.py");
  add_process(sample, 11, 10, "python");
  add_process(sample, 12, 10, "python");
  add_process(sample, 13, 11, "pt_data_worker");
  add_process(sample, 14, 11, "wandb-core", "wandb-core");
  add_card(sample, {11});
  add_card(sample, {12});
  const auto jobs = group_into_jobs(sample);
  ASSERT_THAT(jobs, SizeIs(1));
  EXPECT_EQ(jobs[0].pid, 10);
  EXPECT_THAT(jobs[0].trainers, ElementsAre(11, 12));
  EXPECT_THAT(jobs[0].workers, ElementsAre(13));
  EXPECT_THAT(jobs[0].cards, SizeIs(2));
}

TEST(Jobs, OneShellOrNotebookServerDoesNotJoinThem) {
  Sample sample;
  add_process(sample, 5, 1, "bash", "bash");
  add_process(sample, 10, 5, "python");
  add_process(sample, 11, 5, "python");
  add_process(sample, 20, 5, "jupyter-lab", "python jupyter-lab");
  add_process(sample, 21, 20, "python", "python -m ipykernel_launcher -f a.json");
  add_process(sample, 22, 21, "python");
  add_card(sample, {10, 11, 21, 22});
  const auto jobs = group_into_jobs(sample);
  ASSERT_THAT(jobs, SizeIs(4));
  EXPECT_TRUE(jobs[2].notebook);
  EXPECT_FALSE(jobs[3].notebook);
}

TEST(Jobs, ASweepsRunsAreJobsOfTheirOwn) {
  Sample sample;
  add_process(sample, 10, 5, "python", "python sweep.py").frameworks = {"torch"};
  add_process(sample, 11, 10, "python", "python train.py --lr 1");
  add_process(sample, 12, 10, "python", "python train.py --lr 2");
  add_card(sample, {11, 12});
  EXPECT_THAT(group_into_jobs(sample).at(1).trainers, ElementsAre(11));
  sample.scope.pids = {10, 11, 12};  // As `stoker doctor` watches all of a user's jobs.
  EXPECT_THAT(group_into_jobs(sample), SizeIs(3));
}

TEST(Jobs, ForkedTrainersAreRanksOnlyIfTheyStartedTogether) {
  Sample sample;
  add_process(sample, 10, 5, "python").frameworks = {"torch"};
  add_process(sample, 11, 10, "python").stat.start_seconds = 100;
  add_process(sample, 12, 10, "python").stat.start_seconds = 104;
  add_card(sample, {11});
  add_card(sample, {12});
  EXPECT_THAT(group_into_jobs(sample).at(0).trainers, ElementsAre(11, 12));
  sample.processes.back().stat.start_seconds = 700;
  EXPECT_THAT(group_into_jobs(sample).at(1).trainers, ElementsAre(11));
}

TEST(Jobs, UnnamedWorkersAreTheTrainersForks) {
  Sample sample;
  add_process(sample, 10, 5, "python");
  add_process(sample, 11, 10, "python");
  add_process(sample, 12, 10, "python", "python -c 'from multiprocessing.resource_tracker import main'");
  add_card(sample, {10});
  EXPECT_THAT(group_into_jobs(sample).at(0).workers, ElementsAre(11));
}

TEST(Jobs, ADisplayServerIsNoJob) {
  Sample sample;
  add_process(sample, 10, 1, "Xorg", "Xorg");
  add_card(sample, {10}).processes->front().graphics_only = true;
  EXPECT_THAT(group_into_jobs(sample), IsEmpty());
}

TEST(Jobs, OrphansAreOneJobOnTheCardThatTheirDeadTrainerHolds) {
  Sample sample;
  add_process(sample, 1, 0, "systemd", "init");
  add_process(sample, 11, 1, "pt_data_worker");
  add_process(sample, 12, 1, "pt_data_worker");
  add_card(sample, {});
  add_card(sample, {10});
  const auto jobs = group_into_jobs(sample);
  ASSERT_THAT(jobs, SizeIs(1));
  EXPECT_TRUE(jobs[0].orphaned);
  EXPECT_THAT(jobs[0].workers, ElementsAre(11, 12));
  EXPECT_EQ(jobs[0].cards.at(0).index, 1);
}

TEST(Jobs, ATrainerThatIsAContainersFirstProcessHasNoOrphans) {
  Sample sample;
  add_process(sample, 1, 0, "python").stat.session = 5;
  add_process(sample, 11, 1, "pt_data_worker");
  EXPECT_FALSE(group_into_jobs(sample).at(0).orphaned);
}

TEST(Jobs, AHostsPidThatNamesAStrangerIsNotBelieved) {
  Sample sample{.machine = {.in_pid_namespace = true}};
  add_process(sample, 7, 5, "vim", "vim").has_gpu_open = false;
  ProcessSample& trainer = add_process(sample, 10, 5, "python");
  trainer.runs_loop = true;
  trainer.has_gpu_open = true;
  const auto memory = find_unattributed_memory(sample, add_card(sample, {7}));
  ASSERT_TRUE(memory);
  EXPECT_EQ(memory->bytes, kGiB);
  EXPECT_EQ(memory->reason, Unseen::kOtherNamespace);
  const auto jobs = group_into_jobs(sample);
  ASSERT_THAT(jobs, SizeIs(1));
  EXPECT_EQ(jobs[0].cards.at(0).memory_bytes, std::nullopt);
}

TEST(Jobs, UnderHidepidAMissingProcessIsNotDead) {
  Sample sample{.machine = {.hides_processes = true}};
  EXPECT_EQ(find_unattributed_memory(sample, add_card(sample, {10}))->reason, Unseen::kHidden);
}

}  // namespace
}  // namespace stoker::telemetry
