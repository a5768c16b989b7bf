#pragma once

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "stoker/base/unique_fd.h"
#include "stoker/doctor/launch/witness.h"
#include "stoker/doctor/telemetry/sample.h"

namespace stoker::launch {

// From its construction on, signals that would end this process wait to be read instead.
struct HeldSignals {
  HeldSignals();
  sigset_t held{};
  sigset_t inherited_mask{};
};

// The job's process, which gets each held signal once.
class Child {
 public:
  // poll() is due this often even if fd() stays silent.
  static constexpr double kPollSeconds = 0.25;

  // Throws SpawnError.
  Child(const std::vector<std::string>& command, const std::vector<std::string>& variables, const HeldSignals& masks);

  int pid() const { return pid_; }
  // Readable when poll() has something to do.
  int fd() const { return signals_.get(); }

  // Passes signals on, and says how the job ended once it has.
  std::optional<telemetry::Exit> poll();
  telemetry::Exit wait();

 private:
  void pass_on_signals();

  UniqueFd signals_;
  Witness witness_;
  int pid_ = 0;
  std::optional<telemetry::Exit> exit_;
};

// Ends this process as the job ended, by the same signal if there was one.
[[noreturn]] void exit_like(const telemetry::Exit& exit);

}  // namespace stoker::launch
