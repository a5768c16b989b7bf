#pragma once

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "stoker/base/unique_fd.h"
#include "stoker/launch/witness.h"
#include "stoker/telemetry/sample.h"

namespace stoker::launch {

// The job's process. From construction on, signals that would end this process are held, and reach the job once.
class Child {
 public:
  // Throws SpawnError.
  Child(const std::vector<std::string>& command, const std::vector<std::string>& variables);

  int pid() const { return pid_; }
  // Readable when poll() has something to do.
  int fd() const { return signals_.get(); }

  // Passes signals on, and says how the job ended once it has.
  std::optional<telemetry::Exit> poll();
  telemetry::Exit wait();

 private:
  struct HeldSignals {
    HeldSignals();
    sigset_t held{};
    sigset_t inherited_mask{};
  };

  void pass_on_signals();

  HeldSignals masks_;
  UniqueFd signals_;
  Witness witness_;
  int pid_ = 0;
  std::optional<telemetry::Exit> exit_;
};

// Ends this process as the job ended, by the same signal if there was one.
[[noreturn]] void exit_like(const telemetry::Exit& exit);

}  // namespace stoker::launch
