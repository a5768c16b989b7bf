#pragma once

#include <memory>
#include <string>

#include "stoker/doctor/gpu/readings.h"

namespace stoker::gpu {

class Source {
 public:
  virtual ~Source() = default;

  // Never fails: what cannot be read is left empty, with the reason. Call it from one thread at a time.
  virtual Snapshot read() = 0;
};

struct NvmlOptions {
  std::string library = "libnvidia-ml.so.1";
  // How long after opening reads wait for the driver to start, which takes seconds without persistence mode. A
  // driver that starts later still shows up in later reads.
  double start_timeout_seconds = 15;
  // How long one read waits for the cards. A call that has not returned is not made, nor waited for, again.
  double read_timeout_seconds = 2;
};

// Returns at once, and starts the driver on a thread that takes no signals. Works on a machine with no driver.
std::unique_ptr<Source> open_nvml(const NvmlOptions& options = {});

}  // namespace stoker::gpu
