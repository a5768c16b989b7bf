#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "stoker/base/unique_fd.h"
#include "stoker/host/proc_fs.h"

namespace stoker::host {

// The files of one process that are read at every sample. They stay open, since finding and opening a file of /proc
// costs several times what reading it does. An open file belongs to its process, and not to the pid's next owner.
class ProcessFiles {
 public:
  // `proc` must outlive this.
  ProcessFiles(const ProcFs& proc, int pid) : proc_(&proc), pid_(pid) {}

  std::optional<ProcessStat> stat();
  std::optional<SchedulerStat> main_thread();
  // The kernel function in which the main thread sleeps; empty if it runs or this is hidden.
  std::string wait_channel();
  std::optional<ProcessIo> io();
  std::optional<int> open_file_count();

 private:
  UniqueFd open(std::string_view file) const;
  void keep_if_affordable(UniqueFd opened, UniqueFd& kept) const;
  std::string_view read(UniqueFd& kept, std::string_view file, std::span<char> buffer) const;

  const ProcFs* proc_;
  int pid_;
  UniqueFd stat_;
  UniqueFd schedstat_;
  UniqueFd wchan_;
  UniqueFd io_;
  UniqueFd descriptors_;
};

}  // namespace stoker::host
