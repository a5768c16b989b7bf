#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "stoker/doctor/binaries/compatibility.h"
#include "stoker/doctor/environment/variables.h"
#include "stoker/doctor/gpu/readings.h"
#include "stoker/doctor/gpu/visible_devices.h"

namespace stoker::environment {

struct GpuKind {
  std::string name;
  int capability = 0;
  int count = 1;
};

// Where the driver keeps what it has compiled from PTX.
struct JitCache {
  std::string path;
  bool is_disabled = false;
  bool is_writable = true;
  std::uint64_t limit_bytes = 0;
};

inline constexpr std::uint64_t kLargestJitCacheBytes = std::uint64_t{4} << 30;

// What an installation is checked against: this machine, or the one that the user describes.
struct Machine {
  std::vector<GpuKind> gpus;
  std::string driver;  // empty if unknown
  // A forward-compatibility libcuda on the library path, newer than the kernel's driver. If the cards allow it, it is
  // the `driver` above.
  std::string compat_library;
  bool compat_is_unsupported = false;
  std::optional<gpu::Obstacle> fault;  // there are cards, but the driver will not say which

  bool force_ptx = false;
  bool disable_ptx = false;
  JitCache cache;
  std::optional<std::string> visible_devices_setting;
  gpu::VisibleDevices visible_devices;
  std::optional<std::uint64_t> shm_bytes;

  binaries::Target target(const GpuKind& gpu) const;
};

// `gpus` and `driver`, where given, stand in for the snapshot's. Throws Error if one is not understood.
Machine describe_machine(const gpu::Snapshot& snapshot, const std::vector<std::string>& gpus, const std::string& driver,
                         const Variables& variables);

}  // namespace stoker::environment
