#pragma once

#include <cstdint>

#include "stoker/base/unique_fd.h"

namespace stoker::launch {

// A signal does not say whether it was sent to this process alone or to its whole group, as by a terminal, Slurm or
// `timeout`; passing on the second kind would give it to the job twice. The witness is an idle process in the same
// group, with every signal blocked: what is pending there went to the group.
class Witness {
 public:
  Witness() { start(); }
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;
  ~Witness();

  // The signals seen since the last call; bit n - 1 is signal n. None if no witness could be started.
  std::uint64_t take_signals();
  // The same, but they stay.
  std::uint64_t signals() const;

 private:
  void start();

  int pid_ = 0;
  UniqueFd lifeline_;  // It ends when this is closed, so also if Stoker is killed.
};

}  // namespace stoker::launch
