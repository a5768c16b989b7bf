#pragma once

#include "stoker/doctor/telemetry/sample.h"

namespace stoker::cli {

// The pause after a sample that keeps the watcher well under 1% of a core, however large the job.
class Pace {
 public:
  // Call once after each sample.
  void note(const telemetry::Sample& sample);
  double pause_seconds(double wanted_seconds, double longest_seconds) const;

 private:
  double cpu_seconds_ = -1;
  double cost_seconds_ = 0;
};

}  // namespace stoker::cli
