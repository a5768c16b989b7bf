#pragma once

#include <nvml.h>

#include <cstddef>
#include <optional>
#include <string>

#include "stoker/doctor/gpu/readings.h"

namespace stoker::gpu {

// A function of NVML's, which an older driver may lack.
template <typename Function>
struct NvmlCall {
  Function* function = nullptr;

  explicit operator bool() const { return function != nullptr; }

  // The process lists take another type of entry under each driver, so they are called as taking `void*`.
  template <typename... Args>
#ifdef __clang__
  [[clang::no_sanitize("function")]]
#endif
  nvmlReturn_t operator()(Args... args) const {
    return function != nullptr ? function(args...) : NVML_ERROR_FUNCTION_NOT_FOUND;
  }
};

// One of the three lists of processes. Entries of every version begin alike, but differ in size.
struct ProcessList {
  NvmlCall<nvmlReturn_t(nvmlDevice_t, unsigned*, void*)> call;
  std::size_t entry_bytes = 0;
};

inline constexpr std::size_t kLargestProcessEntryBytes = 32;

struct NvmlApi {
  NvmlCall<decltype(nvmlInit_v2)> init;
  NvmlCall<decltype(nvmlSystemGetDriverVersion)> driver_version;
  NvmlCall<decltype(nvmlSystemGetCudaDriverVersion)> cuda_version;
  NvmlCall<decltype(nvmlDeviceGetCount_v2)> count;
  NvmlCall<decltype(nvmlDeviceGetHandleByIndex_v2)> handle;
  NvmlCall<decltype(nvmlDeviceGetUUID)> uuid;
  NvmlCall<decltype(nvmlDeviceGetName)> name;
  NvmlCall<decltype(nvmlDeviceGetMinorNumber)> minor_number;
  NvmlCall<decltype(nvmlDeviceGetCudaComputeCapability)> compute_capability;
  NvmlCall<decltype(nvmlDeviceGetComputeMode)> compute_mode;
  NvmlCall<decltype(nvmlDeviceGetMigMode)> mig_mode;
  NvmlCall<decltype(nvmlDeviceGetMaxMigDeviceCount)> max_mig_count;
  NvmlCall<decltype(nvmlDeviceGetMigDeviceHandleByIndex)> mig_handle;
  NvmlCall<decltype(nvmlDeviceGetMemoryInfo)> memory;
  NvmlCall<decltype(nvmlDeviceGetMemoryInfo_v2)> memory_v2;
  NvmlCall<decltype(nvmlDeviceGetUtilizationRates)> utilization;
  NvmlCall<decltype(nvmlDeviceGetSamples)> samples;
  NvmlCall<decltype(nvmlDeviceGetProcessUtilization)> process_utilization;
  NvmlCall<decltype(nvmlDeviceGetTemperature)> temperature;
  NvmlCall<decltype(nvmlDeviceGetPowerUsage)> power;
  NvmlCall<decltype(nvmlDeviceGetEnforcedPowerLimit)> power_limit;
  NvmlCall<decltype(nvmlDeviceGetClockInfo)> clock;
  NvmlCall<decltype(nvmlDeviceGetMaxClockInfo)> max_clock;
  NvmlCall<decltype(nvmlDeviceGetCurrentClocksThrottleReasons)> clock_reasons;
  NvmlCall<decltype(nvmlDeviceGetCurrPcieLinkGeneration)> link_generation;
  NvmlCall<decltype(nvmlDeviceGetMaxPcieLinkGeneration)> max_link_generation;
  NvmlCall<decltype(nvmlDeviceGetCurrPcieLinkWidth)> link_width;
  NvmlCall<decltype(nvmlDeviceGetMaxPcieLinkWidth)> max_link_width;
  ProcessList compute_processes;
  ProcessList graphics_processes;
  ProcessList mps_processes;
};

// Nothing if the library cannot be loaded. It is never unloaded or shut down: an abandoned call may still be inside.
std::optional<NvmlApi> load_nvml(const std::string& library);

Obstacle obstacle_of(nvmlReturn_t failure);

}  // namespace stoker::gpu
