#include "stoker/doctor/telemetry/sampler.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "stoker/doctor/telemetry/jobs.h"
#include "support/temp_dir.h"

namespace stoker::telemetry {
namespace {

struct NoGpu : gpu::Source {
  gpu::Snapshot read() override { return {}; }
};

class SamplerTest : public ::testing::Test {
 protected:
  // With only the files that any user may read.
  void write_process(int pid, int parent, const std::string& name, int start_ticks = 0) {
    const auto write = [&](const char* file, const std::string& text) {
      root_.write(fmt::format("proc/{}/{}", pid, file), text);
    };
    write("stat",
          fmt::format("{} ({}) S {} 0 5 0 0 0 0 0 0 0 0 0 0 0 0 0 1 0 {} 0 10\n", pid, name, parent, start_ticks));
    write("status", "Uid:\t54321\t54321\nCpus_allowed_list:\t0-3\n");
    write("cmdline", fmt::format("{}{}--token={}", name, '\0', pid));
  }

  test::TempDir root_;
  NoGpu gpu_;
  Sampler sampler_{gpu_, {}, host::ProcFs(root_.path()), [] { return 0.0; }};
};

TEST_F(SamplerTest, FindsAnotherUsersJobByItsWorkersAndSkipsTheRest) {
  write_process(10, 1, "python");
  write_process(11, 10, "pt_data_worker");
  write_process(20, 1, "sshd");
  const Sample sample = sampler_.take();
  EXPECT_EQ(sample.find(20), nullptr);
  const Job job = group_into_jobs(sample).at(0);
  EXPECT_EQ(job.trainers, std::vector{10});
  EXPECT_EQ(job.user, "54321");
  EXPECT_EQ(job.command, "python --token=***");
  EXPECT_FALSE(sample.find(11)->io);
}

TEST_F(SamplerTest, TellsCommandsApartThatDifferOnlyInWhatIsMasked) {
  write_process(10, 1, "python");
  write_process(11, 10, "pt_data_worker");
  write_process(12, 10, "python");
  sampler_.narrow_to({10});
  const Sample sample = sampler_.take();
  EXPECT_EQ(sample.find(10)->command, sample.find(12)->command);
  EXPECT_FALSE(sample.find(10)->has_command_of(*sample.find(12)));
  EXPECT_EQ(sample.find(10)->own_command.line, "");  // It is another user's.
}

TEST_F(SamplerTest, NoticesAProcessThatTakesAWorkersNameLater) {
  write_process(10, 1, "python");
  sampler_.take();
  write_process(11, 10, "python");
  EXPECT_TRUE(sampler_.take().processes.empty());
  write_process(11, 10, "pt_data_worker");
  EXPECT_NE(sampler_.take().find(11), nullptr);
}

TEST_F(SamplerTest, KeepsATrainerBetweenItsWorkersButNotAStrangerWithItsPid) {
  write_process(10, 1, "python");
  write_process(11, 10, "pt_data_worker");
  sampler_.take();
  std::filesystem::remove_all(root_.path() + "/proc/11");
  EXPECT_EQ(group_into_jobs(sampler_.take()).size(), 1U);
  write_process(10, 1, "vim", 500);
  EXPECT_TRUE(group_into_jobs(sampler_.take()).empty());
}

}  // namespace
}  // namespace stoker::telemetry
