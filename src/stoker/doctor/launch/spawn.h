#pragma once

#include <csignal>
#include <string>
#include <vector>

#include "stoker/base/error.h"

namespace stoker::launch {

// The command could not be started.
class SpawnError : public FileError {
 public:
  SpawnError(const std::string& program, int error_number);
};

struct SpawnOptions {
  std::vector<std::string> variables;  // "NAME=value", in place of any inherited.
  sigset_t signal_mask{};
  int stdin_fd = -1;  // If given, the output of the process is discarded too.
  bool new_session = false;
};

// Starts `command` as a shell would, by default in this process group and with this terminal. Returns its pid.
// Throws SpawnError.
int spawn(const std::vector<std::string>& command, const SpawnOptions& options);

}  // namespace stoker::launch
