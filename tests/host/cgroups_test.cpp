#include "stoker/host/cgroups.h"

#include <gtest/gtest.h>

#include "support/temp_dir.h"

namespace stoker::host {
namespace {

TEST(Cgroups, TightestAncestorSetsTheQuota) {
  const test::TempDir root;
  root.write("proc/self/mountinfo", "30 1 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n");
  root.write("cg/a/cpu.max", "150000 100000\n");
  root.write("cg/a/cpu.stat", "nr_periods 10\nnr_throttled 7\n");
  root.write("cg/a/b/cpu.max", "400000 100000\n");
  root.write("cg/a/b/c/cpu.max", "max 100000\n");
  const auto quota = Cgroups(ProcFs(root.path())).cpu_quota("0::/a/b/c\n");
  ASSERT_TRUE(quota);
  EXPECT_DOUBLE_EQ(quota->cores, 1.5);
  EXPECT_EQ(quota->throttled_periods, 7);
  EXPECT_FALSE(Cgroups(ProcFs(root.path())).cpu_quota("0::/other\n"));
}

TEST(Cgroups, HybridHostInAContainerUsesVersionOne) {
  const test::TempDir root;
  root.write("proc/self/mountinfo",
             "30 1 0:26 / /cg/unified rw - cgroup2 cgroup2 rw\n"
             "31 1 0:27 /docker/x /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
             "32 1 0:28 /docker/x /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct\n");
  root.write("cg/cpu/cpu.cfs_quota_us", "200000\n");
  root.write("cg/cpu/cpu.cfs_period_us", "100000\n");
  const char* membership = "3:cpuset:/docker/x\n2:cpu,cpuacct:/docker/x\n0::/\n";
  EXPECT_DOUBLE_EQ(Cgroups(ProcFs(root.path())).cpu_quota(membership)->cores, 2);
  root.write("cg/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_FALSE(Cgroups(ProcFs(root.path())).cpu_quota(membership));
}

TEST(Cgroups, PageCacheCountsAsAvailable) {
  const test::TempDir root;
  root.write("proc/self/mountinfo", "30 1 0:26 / /cg rw - cgroup2 cgroup2 rw\n");
  root.write("cg/job/memory.max", "1000\n");
  root.write("cg/job/memory.current", "990\n");
  root.write("cg/job/memory.stat", "inactive_file 300\nactive_file 100\n");
  root.write("cg/job/memory.events", "oom 3\noom_kill 2\n");
  const Cgroups cgroups{ProcFs(root.path())};
  EXPECT_EQ(cgroups.memory_limit("0::/job\n")->available_bytes, 410);
  EXPECT_EQ(cgroups.oom_kills("0::/job\n"), 2);
}

TEST(Cgroups, TheLimitAtWhichAJobStallsCountsToo) {
  const test::TempDir root;
  root.write("proc/self/mountinfo", "30 1 0:26 / /cg rw - cgroup2 cgroup2 rw\n");
  root.write("cg/job/memory.max", "max\n");
  root.write("cg/job/memory.high", "800\n");
  root.write("cg/job/memory.current", "500\n");
  const Cgroups cgroups{ProcFs(root.path())};
  EXPECT_EQ(cgroups.memory_limit("0::/job\n")->available_bytes, 300);
  root.write("cg/job/memory.max", "700\n");
  EXPECT_EQ(cgroups.memory_limit("0::/job\n")->limit_bytes, 700);
}

TEST(Cgroups, VersionOneTellsTheLimitOfAnAncestorThatIsOutOfSight) {
  const test::TempDir root;
  root.write("proc/self/mountinfo", "32 1 0:28 /pod/x /cg rw - cgroup cgroup rw,memory\n");
  root.write("cg/memory.limit_in_bytes", "9223372036854771712\n");
  root.write("cg/memory.usage_in_bytes", "400\n");
  root.write("cg/memory.stat", "hierarchical_memory_limit 1000\ntotal_inactive_file 50\n");
  const Cgroups cgroups{ProcFs(root.path())};
  EXPECT_EQ(cgroups.memory_limit("5:memory:/pod/x\n")->available_bytes, 650);
  root.write("cg/memory.stat", "hierarchical_memory_limit 9223372036854771712\n");
  EXPECT_FALSE(cgroups.memory_limit("5:memory:/pod/x\n"));
}

TEST(Cgroups, NamesTheContainerOrSlurmJob) {
  EXPECT_EQ(container_id("0::/system.slice/docker-" + std::string(64, 'a') + ".scope\n"), "aaaaaaaaaaaa");
  EXPECT_EQ(container_id("0::/user.slice\n"), "");
  EXPECT_EQ(slurm_job_id("4:cpuset:/slurm/uid_1000/job_4711/step_0\n"), "4711");
  EXPECT_EQ(slurm_job_id("0::/system.slice/slurmstepd.scope/s5K1KKYAYG5D00/step_0/user/task_0\n"), "s5K1KKYAYG5D00");
  EXPECT_EQ(slurm_job_id("0::/system.slice/slurmstepd.scope/system\n"), "");
  EXPECT_EQ(slurm_job_id("0::/batch/job_4711\n"), "");
}

}  // namespace
}  // namespace stoker::host
