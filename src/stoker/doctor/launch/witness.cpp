#include "stoker/doctor/launch/witness.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <array>

#include "stoker/doctor/launch/spawn.h"
#include "stoker/host/proc_fs.h"

namespace stoker::launch {
namespace {

void end(int pid) {
  if (pid == 0) return;
  ::kill(pid, SIGKILL);
  ::waitpid(pid, nullptr, 0);
}

std::uint64_t pending_in(int pid) {
  const auto status = pid == 0 ? std::nullopt : host::ProcFs().status(pid);
  return status ? status->pending_signals : 0;
}

}  // namespace

Witness::~Witness() { end(pid_); }

void Witness::start() {
  pid_ = 0;
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return;
  const UniqueFd input(ends[0]);
  lifeline_.reset(ends[1]);
  SpawnOptions options{.stdin_fd = input.get()};
  ::sigfillset(&options.signal_mask);
  try {
    // Another program, so that a signal sent to Stoker by name misses it.
    pid_ = spawn({"cat"}, options);
  } catch (const SpawnError&) {
    lifeline_.reset();
  }
}

std::uint64_t Witness::take_signals() {
  // Pending signals cannot be cleared from outside. The next witness starts first, so that none is missed.
  const int previous = pid_;
  const UniqueFd previous_lifeline = std::move(lifeline_);
  start();
  const std::uint64_t seen = pending_in(previous);
  end(previous);
  return seen;
}

std::uint64_t Witness::signals() const { return pending_in(pid_); }

}  // namespace stoker::launch
