#include "stoker/doctor/launch/child.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <map>
#include <thread>

#include "stoker/doctor/launch/own_title.h"
#include "stoker/doctor/launch/spawn.h"

namespace stoker::launch {
namespace {

constexpr std::array kPassedOn{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};
// A sender that signals each process of the job in turn needs a moment to reach the witness.
constexpr std::chrono::milliseconds kWitnessDelay{100};

bool includes(std::uint64_t signals, int signal) { return (signals >> (signal - 1) & 1) != 0; }

}  // namespace

HeldSignals::HeldSignals() {
  ::sigemptyset(&held);
  for (const int signal : kPassedOn) ::sigaddset(&held, signal);
  // A closed pipe or a file size limit must cost the report, not the wait for the job.
  for (const int signal : {SIGCHLD, SIGPIPE, SIGXFSZ}) ::sigaddset(&held, signal);
  ::pthread_sigmask(SIG_BLOCK, &held, &inherited_mask);
  std::signal(SIGCHLD, SIG_DFL);  // If it is ignored, exit statuses are thrown away.
}

Child::Child(const std::vector<std::string>& command, const std::vector<std::string>& variables,
             const HeldSignals& masks)
    : signals_(::signalfd(-1, &masks.held, SFD_CLOEXEC | SFD_NONBLOCK)),
      pid_(spawn(command, {.variables = variables, .signal_mask = masks.inherited_mask})) {
  drop_from_own_title(command);
}

void Child::pass_on_signals() {
  std::map<int, bool> from_terminal;  // By signal. Repeats merge, as they would while pending in the job.
  const auto read_pending = [&] {
    signalfd_siginfo info{};
    while (::read(signals_.get(), &info, sizeof info) > 0) {
      const auto signal = static_cast<int>(info.ssi_signo);
      if (signal == SIGCHLD || signal == SIGPIPE || signal == SIGXFSZ) continue;
      from_terminal[signal] = info.ssi_code == SI_KERNEL && (signal == SIGINT || signal == SIGQUIT);
    }
  };
  read_pending();
  // One that went to the witness and not to Stoker is cleared, or it would vouch for a later one that the job missed.
  const auto is_witnessed = [seen = witness_.signals()](int signal) { return includes(seen, signal); };
  if (from_terminal.empty() && std::ranges::none_of(kPassedOn, is_witnessed)) return;
  std::this_thread::sleep_for(kWitnessDelay);
  const std::uint64_t witnessed = witness_.take_signals();
  read_pending();
  const bool shares_group = ::getpgid(pid_) == ::getpgrp();
  for (const auto& [signal, typed] : from_terminal) {
    const bool has_arrived = shares_group && (typed || includes(witnessed, signal));
    if (!has_arrived) ::kill(pid_, signal);
  }
}

std::optional<telemetry::Exit> Child::poll() {
  if (exit_) return exit_;
  pass_on_signals();
  int status = 0;
  if (::waitpid(pid_, &status, WNOHANG) == pid_) {
    exit_ = WIFSIGNALED(status) ? telemetry::Exit{.signal = WTERMSIG(status)}
                                : telemetry::Exit{.code = WEXITSTATUS(status)};
  }
  return exit_;
}

telemetry::Exit Child::wait() {
  while (!poll()) {
    pollfd readable{fd(), POLLIN, 0};
    ::poll(&readable, 1, static_cast<int>(kPollSeconds * 1000));
  }
  return *exit_;
}

void exit_like(const telemetry::Exit& exit) {
  std::fflush(nullptr);
  if (exit.signal != 0) {
    const rlimit no_core{0, 0};
    ::setrlimit(RLIMIT_CORE, &no_core);
    std::signal(exit.signal, SIG_DFL);
    sigset_t only{};
    ::sigemptyset(&only);
    ::sigaddset(&only, exit.signal);
    ::pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
    std::raise(exit.signal);
  }
  // Without destructors: a thread may still be inside a driver that does not answer.
  std::_Exit(exit.shell_status());
}

}  // namespace stoker::launch
