#include "stoker/host/usable_memory.h"

#include <gtest/gtest.h>

#include "support/temp_dir.h"

namespace stoker::host {
namespace {

TEST(UsableMemory, IsTheMachinesOrTheCgroupsWhicheverHasLessLeft) {
  const test::TempDir root;
  root.write("proc/meminfo", "MemTotal: 100 kB\nMemAvailable: 50 kB\n");
  root.write("proc/self/cgroup", "0::/job\n");
  root.write("proc/self/mountinfo", "30 1 0:26 / /cg rw - cgroup2 cgroup2 rw\n");
  root.write("cg/job/memory.current", "1000\n");
  root.write("cg/job/memory.max", "9000\n");
  EXPECT_EQ(usable_memory(ProcFs(root.path()))->available_bytes, 8000);
  root.write("cg/job/memory.max", "90000\n");
  EXPECT_EQ(usable_memory(ProcFs(root.path()))->available_bytes, 50 * 1024);
}

}  // namespace
}  // namespace stoker::host
