#include "stoker/host/process_list.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "support/temp_dir.h"

namespace stoker::host {
namespace {

class ProcessListTest : public testing::Test {
 protected:
  ProcessListTest() {
    for (int pid = 101; pid <= 200; ++pid) start(pid, pid);
    has(0);
  }

  void start(int id, int process) {
    root_.write("proc/" + std::to_string(id) + "/status", "Tgid:\t" + std::to_string(process) + "\n");
    root_.write("proc/sys/kernel/ns_last_pid", std::to_string(id));
  }
  void remove(const std::string& name) { std::filesystem::remove_all(root_.path() + "/proc/" + name); }
  bool has(int pid) { return std::ranges::count(list_.update(ProcFs(root_.path())), pid, &ProcessEntry::pid) == 1; }

 private:
  test::TempDir root_;
  ProcessList list_;
};

TEST_F(ProcessListTest, FindsANewProcessAtOnceButNoThread) {
  start(201, 150);
  start(202, 202);
  EXPECT_TRUE(has(202));
  EXPECT_FALSE(has(201));
  EXPECT_TRUE(has(202));
}

TEST_F(ProcessListTest, FindsOneAfterThePidsWrapAround) {
  start(7, 7);
  EXPECT_TRUE(has(7));
}

TEST_F(ProcessListTest, DropsAnEndedProcessAtTheNextListing) {
  remove("150");
  for (int update = 1; update < ProcessList::kUpdatesPerListing; ++update) has(150);
  EXPECT_FALSE(has(150));
}

TEST_F(ProcessListTest, ListsEveryTimeIfTheKernelHidesTheLastPid) {
  remove("sys");
  remove("150");
  EXPECT_FALSE(has(150));
}

}  // namespace
}  // namespace stoker::host
