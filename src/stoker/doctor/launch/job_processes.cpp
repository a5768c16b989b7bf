#include "stoker/doctor/launch/job_processes.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <ranges>
#include <thread>
#include <utility>

#include "stoker/base/clock.h"
#include "stoker/doctor/launch/spawn.h"

namespace stoker::launch {
namespace {

constexpr std::chrono::milliseconds kPause{5};
// A process that waits for a disk stops only when that wait ends, and runs none of its own code before.
constexpr double kSuspendSeconds = 1;
constexpr double kCleanUpSeconds = 3;
// Giving back a large address space, or a GPU's context, takes seconds.
constexpr double kEndSeconds = 20;

// A process whose first thread has ended reads as a zombie while its others run.
bool is_alive(const host::ProcessStat& stat) { return (stat.state != 'Z' && stat.state != 'X') || stat.threads > 1; }

}  // namespace

bool cleans_up_after_job(const host::ProcFs& proc, int pid) {
  const std::string command = proc.read(pid, "cmdline").value_or("");
  return command.find("from multiprocessing.resource_tracker import main") != std::string::npos ||
         command.substr(0, command.find('\0')).ends_with("torch_shm_manager");
}

JobProcesses::JobProcesses(const std::vector<std::string>& command, const std::vector<std::string>& variables,
                           const HeldSignals& masks) {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  // A shell can leave children to the program that replaces it, as in `stoker try ... 2> >(tee log)`.
  for (const host::ProcessEntry& entry : proc_.processes()) {
    const auto stat = proc_.stat(entry.pid);
    if (stat && stat->parent == ::getpid()) earlier_children_.insert(entry.pid);
  }
  pid_ = spawn(command, {.variables = variables, .signal_mask = masks.inherited_mask, .new_session = true});
}

bool JobProcesses::belongs(int pid, const host::ProcessStat& stat, const std::set<int>& found) const {
  if (stat.parent != ::getpid()) return found.contains(stat.parent);
  return !earlier_children_.contains(pid) && stat.session != ::getsid(0);
}

std::vector<JobProcess> JobProcesses::list() {
  std::vector<std::pair<JobProcess, std::uint64_t>> unknown;
  for (const host::ProcessEntry& entry : machine_.update(proc_)) {
    const auto stranger = strangers_.find(entry.pid);
    if (stranger != strangers_.end() && stranger->second == entry.inode) continue;
    if (auto stat = proc_.stat(entry.pid)) unknown.push_back({{entry.pid, std::move(*stat)}, entry.inode});
  }
  std::vector<JobProcess> processes;
  std::set<int> found;
  const auto take = [&](const auto& each) {
    const JobProcess& process = each.first;
    if (!belongs(process.pid, process.stat, found)) return false;
    found.insert(process.pid);
    if (is_alive(process.stat)) processes.push_back(process);
    return true;
  };
  while (std::erase_if(unknown, take) > 0) {
  }
  // One whose parent ended during this reading may still be the job's, and is read again next time.
  for (const auto& [process, inode] : unknown) {
    if (process.stat.parent == 0 || strangers_.contains(process.stat.parent)) strangers_[process.pid] = inode;
  }
  return processes;
}

std::optional<telemetry::Exit> JobProcesses::exit() {
  int status = 0;
  for (int ended = 0; (ended = ::waitpid(-1, &status, WNOHANG)) > 0;) {
    if (ended != pid_) continue;
    exit_ = WIFSIGNALED(status) ? telemetry::Exit{.signal = WTERMSIG(status)}
                                : telemetry::Exit{.code = WEXITSTATUS(status)};
  }
  return exit_;
}

void JobProcesses::suspend_ancestors(const std::set<int>& pids) {
  const std::vector<JobProcess> processes = list();
  std::set<int> marked = pids;
  for (const JobProcess& process : std::views::reverse(processes)) {
    if (marked.contains(process.pid)) marked.insert(process.stat.parent);
  }
  for (const JobProcess& process : processes) {
    if (marked.contains(process.pid) && !pids.contains(process.pid)) ::kill(process.pid, SIGSTOP);
  }
}

void JobProcesses::suspend_all() {
  const double deadline = monotonic_seconds() + kSuspendSeconds;
  // Twice quiet, since a child that was forked just before its parent stopped shows only in the next listing.
  for (int quiet_listings = 0; quiet_listings < 2 && monotonic_seconds() < deadline;) {
    ++quiet_listings;
    for (const JobProcess& process : list()) {
      if (process.stat.state == 'T' || cleans_up_after_job(proc_, process.pid)) continue;
      if (::kill(process.pid, SIGSTOP) == 0) quiet_listings = 0;
    }
    if (quiet_listings == 0) std::this_thread::sleep_for(kPause);
  }
}

std::vector<int> JobProcesses::end() {
  if (std::exchange(has_ended_, true)) return {};
  // Launchers stop first, and so never see a child die. They are killed last, since the kernel wakes the stopped
  // members of a process group when the parent of that group ends.
  suspend_all();
  const double start = monotonic_seconds();
  while (true) {
    machine_ = {};
    const std::vector<JobProcess> processes = list();
    const double waited = monotonic_seconds() - start;
    std::vector<int> left;
    for (const JobProcess& process : std::views::reverse(processes)) {
      left.push_back(process.pid);
      if (waited > kCleanUpSeconds || !cleans_up_after_job(proc_, process.pid)) ::kill(process.pid, SIGKILL);
    }
    exit();
    if (left.empty() || waited > kEndSeconds) return left;
    std::this_thread::sleep_for(kPause);
  }
}

}  // namespace stoker::launch
