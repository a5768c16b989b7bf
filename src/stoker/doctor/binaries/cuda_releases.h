#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>

// Which CUDA releases, drivers and GPUs go together, on Linux. A GPU is named by its compute capability: 86 for 8.6.
namespace stoker::binaries {

// Of CUDA ("11.1") or of a driver ("455.23.05", whose last part never matters).
struct Version {
  int major = 0;
  int minor = 0;

  auto operator<=>(const Version&) const = default;
};

// Reads the numbers at the start of `text`.
std::optional<Version> parse_version(std::string_view text);
std::string to_string(Version version);

struct CudaRelease {
  Version cuda;
  int ptx_isa;
  int driver_branch;  // the one that it shipped with
};

// The newest release that a driver supports in full: nvidia-smi's "CUDA Version". Nothing for a driver from before
// CUDA 9. A driver newer than every release known here gets the last of them.
std::optional<CudaRelease> release_of_driver(Version driver);
bool is_newer_than_known(Version driver);

// The first release that can compile for a GPU, and the first whose driver can compile an ISA.
CudaRelease first_release_for(int capability);
std::optional<CudaRelease> first_release_with_isa(int ptx_isa);

// From CUDA 11 on, the machine code of every minor release runs on any driver of its major.
Version oldest_driver_for(int cuda_major);

int cuda_major_of_isa(int ptx_isa);

struct CudaRange {
  Version oldest;
  Version newest;
  bool open_ended = false;  // later minor releases will suit too
};

// The CUDA builds that can hold machine code for this GPU and run on this driver. Nothing if the driver is too old for
// the GPU.
std::optional<CudaRange> suitable_builds(int capability, std::optional<Version> driver);

}  // namespace stoker::binaries
