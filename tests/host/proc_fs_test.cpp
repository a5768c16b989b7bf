#include "stoker/host/proc_fs.h"

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "stoker/host/fields.h"
#include "stoker/host/process_files.h"
#include "stoker/host/usable_cores.h"
#include "support/temp_dir.h"

namespace stoker::host {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

TEST(ParseStat, NameMayHoldAnything) {
  const auto stat = parse_stat("7 (a) R (b\n) S 3 7 5 0 -1 0 0 0 0 0 250 50 100 0 20 0 4 0 1200 0 10\n");
  ASSERT_TRUE(stat);
  EXPECT_EQ(stat->name, "a) R (b\n");
  EXPECT_EQ(stat->state, 'S');
  EXPECT_EQ(stat->parent, 3);
  EXPECT_EQ(stat->threads, 4);
  EXPECT_DOUBLE_EQ(stat->user_seconds, 2.5);
  EXPECT_DOUBLE_EQ(stat->reaped_seconds, 1);
  EXPECT_DOUBLE_EQ(stat->start_seconds, 12);
}

TEST(ParseStat, RefusesWhatIsCutShort) {
  for (const char* text : {"", "7 (python", ") (", "7 (python) S 3 7"}) EXPECT_FALSE(parse_stat(text)) << text;
}

TEST(Fields, KeyMustStartALineAndBeWhole) {
  EXPECT_EQ(find_integer("inactive_file 1\nactive_file_x 2\nactive_file 3\n", "active_file"), 3);
  EXPECT_EQ(find_integer("oom_kill_disable 0\n", "oom_kill"), std::nullopt);
}

TEST(Fields, CpuList) {
  EXPECT_THAT(parse_cpu_list("0-2,8\n"), ElementsAre(0, 1, 2, 8));
  for (const char* text : {"", "x", "0-2000000000", "3,1"}) EXPECT_THAT(parse_cpu_list(text), IsEmpty()) << text;
}

TEST(ProcFs, ReadsThisProcess) {
  const ProcFs proc;
  const int pid = ::getpid();
  EXPECT_EQ(proc.stat(pid)->parent, ::getppid());
  EXPECT_EQ(proc.status(pid)->uid, ::getuid());
  EXPECT_THAT(*proc.read(pid, "cmdline"), HasSubstr("host_test"));
  EXPECT_THAT(proc.threads(pid), Contains(pid));
  EXPECT_THAT(*proc.mapped_libraries(pid), Contains(HasSubstr("libc")));
  EXPECT_GT(proc.open_file_limit(pid), proc.open_file_count(pid));
  EXPECT_LE(usable_cores(), static_cast<double>(proc.status(pid)->cpus.size()));
  EXPECT_GT(usable_cores(), 0);
}

TEST(ProcFs, MissingProcessIsUnknownAndNotZero) {
  const test::TempDir root;
  const ProcFs proc(root.path());
  EXPECT_FALSE(proc.stat(1));
  EXPECT_FALSE(ProcessFiles(proc, 1).io());
  EXPECT_FALSE(proc.memory(1));
  EXPECT_FALSE(proc.open_file_count(1));
  EXPECT_FALSE(proc.has_gpu_open(1).has_value());
}

TEST(ProcFs, UnderWsl2TheGpuIsAnotherDevice) {
  const test::TempDir root;
  root.write("dev/dxg", "");
  root.write("proc/7/fd/0", "");
  const ProcFs proc(root.path());
  EXPECT_EQ(proc.has_gpu_open(7), false);
  std::filesystem::create_symlink("/dev/dxg", proc.path(7, "fd/3"));
  EXPECT_EQ(proc.has_gpu_open(7), true);
}

TEST(ProcFs, TheSystemCallGivesTheMaskThatStatusLists) {
  EXPECT_EQ(allowed_cpus(::getpid()), ProcFs().status(::getpid())->cpus);
}

TEST(ProcFs, StolenTimeIsBusyAndIoWaitIsIdle) {
  const test::TempDir root;
  root.write("proc/stat", "cpu  9 9 9 9 9 9 9 9 0 0\ncpu3 100 0 50 200 100 0 0 50 0 0\nintr 1\n");
  const auto times = ProcFs(root.path()).cpu_times();
  ASSERT_EQ(times.size(), 1U);
  EXPECT_EQ(times[0].cpu, 3);
  EXPECT_DOUBLE_EQ(times[0].busy_seconds, 2);
  EXPECT_DOUBLE_EQ(times[0].idle_seconds, 3);
}

TEST(ProcessFiles, KeptFilesFollowTheProcessToItsEnd) {
  const int child = ::fork();
  if (child == 0) ::_exit(::pause());
  const ProcFs proc;
  ProcessFiles files(proc, child);
  EXPECT_EQ(files.stat()->parent, ::getpid());
  EXPECT_EQ(files.open_file_count(), proc.open_file_count(child));
  ::kill(child, SIGKILL);
  siginfo_t ended{};
  ::waitid(P_PID, child, &ended, WEXITED | WNOWAIT);
  EXPECT_EQ(files.stat()->state, 'Z');
  ::waitpid(child, nullptr, 0);
  EXPECT_FALSE(files.stat());
}

TEST(ProcessFiles, ReadMoreProcessesThanThereAreDescriptors) {
  rlimit before{};
  ::getrlimit(RLIMIT_NOFILE, &before);
  const rlimit few{64, before.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &few);
  const ProcFs proc;
  std::vector<ProcessFiles> many;
  for (int count = 0; count < 200; ++count) EXPECT_TRUE(many.emplace_back(proc, ::getpid()).stat());
  EXPECT_LE(many.back().open_file_count(), 34);
  ::setrlimit(RLIMIT_NOFILE, &before);
}

}  // namespace
}  // namespace stoker::host
