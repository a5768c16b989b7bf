#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "stoker/doctor/binaries/cuda_releases.h"
#include "stoker/doctor/binaries/library.h"

namespace stoker::binaries {

// Where a library is to run.
struct Target {
  int capability = 0;
  std::optional<Version> driver;  // unknown: taken to be new enough
  bool force_ptx = false;         // CUDA_FORCE_PTX_JIT
  bool disable_ptx = false;       // CUDA_DISABLE_PTX_JIT
};

// From best to worst.
enum class Status : std::uint8_t { kNative, kUnknown, kJit, kIncompatible };

std::string_view to_string(Status status);

enum class Reason : std::uint8_t {
  kMachineCode,
  kOnlyPtx,
  kPtxForced,
  kNoCode,
  kNoPtxToForce,
  kPtxDisabled,
  kDriverTooOldForPtx,
  kDriverTooOldForRuntime,
  kDriverTooOldForZstd,
  kDamaged,
  kHostOnly,
  kNoTarget,
};

struct Judgement {
  Reason reason = Reason::kNoTarget;
  int native_containers = 0;
  int ptx_containers = 0;       // those with usable PTX and no usable machine code
  std::uint64_t ptx_bytes = 0;  // unpacked, in those containers
  int ptx_isa = 0;              // the newest among them
  std::optional<Version> driver_needed;

  Status status() const;
};

bool runs_on(const Image& image, int capability);

Judgement judge(const Library& library, const std::optional<Target>& target);

}  // namespace stoker::binaries
