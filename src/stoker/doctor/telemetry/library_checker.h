#pragma once

#include <map>
#include <string>
#include <vector>

#include "stoker/doctor/telemetry/sample.h"
#include "stoker/host/proc_fs.h"

namespace stoker::telemetry {

// Finds the libraries that a process has mapped and that hold no machine code for its card. Each file is read once.
class LibraryChecker {
 public:
  // Judges for the cards that list the process or, while none does, reports what suits no card in the machine.
  std::vector<UnfitLibrary> check(const host::ProcFs& proc, const ProcessSample& process, const gpu::Snapshot& gpu);

 private:
  std::map<std::pair<std::string, int>, std::optional<UnfitLibrary>> verdicts_;  // By container and path, and card.
};

}  // namespace stoker::telemetry
