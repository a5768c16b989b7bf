#pragma once

#include <optional>
#include <vector>

#include "stoker/doctor/binaries/compatibility.h"
#include "stoker/doctor/environment/installation.h"
#include "stoker/doctor/environment/machine.h"

namespace stoker::environment {

// What is wrong besides the libraries' code. The facts of each are in the Machine and the Installation.
enum class Problem : std::uint8_t {
  kDriverFault,
  kDriverTooOldForGpu,
  kCompatUnsupported,
  kCpuOnlyBuild,
  kNoVisibleDevices,
  kBadVisibleDevices,
  kMissingLibrary,
  kShadowedLibrary,
  kPtxForced,
  kCacheDisabled,
  kCacheUnwritable,
  kCacheTooSmall,
  kSmallShm,
};

struct JudgedLibrary {
  binaries::Library library;
  // On the kind of GPU where it fares worst, which is an index into Machine::gpus.
  binaries::Judgement judgement;
  std::size_t gpu = 0;
};

struct Assessment {
  Installation installation;  // less its libraries, which are below
  Machine machine;

  std::vector<JudgedLibrary> libraries;  // worst first
  // Optional libraries that are not native. They cost one feature, and so do not count towards the verdict.
  std::vector<JudgedLibrary> optional_libraries;

  bool is_cpu_only = false;  // there are frameworks, and none is built for CUDA
  binaries::Status status = binaries::Status::kUnknown;
  std::vector<binaries::Status> status_by_gpu;
  std::uint64_t ptx_bytes = 0;  // that the driver would compile
  std::vector<Problem> problems;

  // Whether an image with this in it may ship.
  bool passes() const;
};

Assessment assess(Installation installation, Machine machine);

}  // namespace stoker::environment
