#include "stoker/doctor/gpu/nvml_api.h"

#include <dlfcn.h>

#include <cerrno>
#include <cstring>

#include "stoker/base/shortage.h"

namespace stoker::gpu {
namespace {

template <typename Function>
bool resolve(void* library, const std::string& symbol, NvmlCall<Function>& call) {
  call.function = reinterpret_cast<Function*>(::dlsym(library, symbol.c_str()));
  return static_cast<bool>(call);
}

// Drivers 535.43 to 535.86 lengthened the entries of _v3 without renaming it. These two symbols tell them apart.
bool has_long_process_entries(void* library) {
  return ::dlsym(library, "nvmlDeviceGetConfComputeMemSizeInfo") != nullptr &&
         ::dlsym(library, "nvmlDeviceGetRunningProcessDetailList") == nullptr;
}

ProcessList resolve_process_list(void* library, const std::string& symbol) {
  ProcessList list;
  if (resolve(library, symbol + "_v3", list.call)) {
    list.entry_bytes = has_long_process_entries(library) ? kLargestProcessEntryBytes : sizeof(nvmlProcessInfo_v2_t);
  } else if (resolve(library, symbol + "_v2", list.call)) {
    list.entry_bytes = sizeof(nvmlProcessInfo_v2_t);
  } else if (resolve(library, symbol, list.call)) {
    list.entry_bytes = sizeof(nvmlProcessInfo_v1_t);
  }
  return list;
}

// dlopen() gives its reason only in words.
void throw_if_shortage_in(std::string_view reason) {
  for (const int error_number : {EMFILE, ENFILE, ENOMEM}) {
    if (reason.ends_with(std::strerror(error_number))) throw Shortage(error_number);
  }
  for (const char* words : {"failed to map segment", "cannot map zero-fill", "out of memory"}) {
    if (reason.find(words) != std::string_view::npos) throw Shortage(ENOMEM);
  }
}

}  // namespace

std::optional<NvmlApi> load_nvml(const std::string& library) {
  void* const handle = ::dlopen(library.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) {
    throw_if_shortage_in(::dlerror());
    return std::nullopt;
  }

  NvmlApi api;
  resolve(handle, "nvmlInit_v2", api.init);
  resolve(handle, "nvmlSystemGetDriverVersion", api.driver_version);
  resolve(handle, "nvmlSystemGetCudaDriverVersion", api.cuda_version);
  resolve(handle, "nvmlDeviceGetCount_v2", api.count);
  resolve(handle, "nvmlDeviceGetHandleByIndex_v2", api.handle);
  resolve(handle, "nvmlDeviceGetUUID", api.uuid);
  resolve(handle, "nvmlDeviceGetName", api.name);
  resolve(handle, "nvmlDeviceGetMinorNumber", api.minor_number);
  resolve(handle, "nvmlDeviceGetCudaComputeCapability", api.compute_capability);
  resolve(handle, "nvmlDeviceGetComputeMode", api.compute_mode);
  resolve(handle, "nvmlDeviceGetMigMode", api.mig_mode);
  resolve(handle, "nvmlDeviceGetMaxMigDeviceCount", api.max_mig_count);
  resolve(handle, "nvmlDeviceGetMigDeviceHandleByIndex", api.mig_handle);
  resolve(handle, "nvmlDeviceGetMemoryInfo", api.memory);
  resolve(handle, "nvmlDeviceGetMemoryInfo_v2", api.memory_v2);
  resolve(handle, "nvmlDeviceGetUtilizationRates", api.utilization);
  resolve(handle, "nvmlDeviceGetSamples", api.samples);
  resolve(handle, "nvmlDeviceGetProcessUtilization", api.process_utilization);
  resolve(handle, "nvmlDeviceGetTemperature", api.temperature);
  resolve(handle, "nvmlDeviceGetPowerUsage", api.power);
  resolve(handle, "nvmlDeviceGetEnforcedPowerLimit", api.power_limit);
  resolve(handle, "nvmlDeviceGetClockInfo", api.clock);
  resolve(handle, "nvmlDeviceGetMaxClockInfo", api.max_clock);
  if (!resolve(handle, "nvmlDeviceGetCurrentClocksEventReasons", api.clock_reasons)) {
    resolve(handle, "nvmlDeviceGetCurrentClocksThrottleReasons", api.clock_reasons);
  }
  resolve(handle, "nvmlDeviceGetCurrPcieLinkGeneration", api.link_generation);
  resolve(handle, "nvmlDeviceGetMaxPcieLinkGeneration", api.max_link_generation);
  resolve(handle, "nvmlDeviceGetCurrPcieLinkWidth", api.link_width);
  resolve(handle, "nvmlDeviceGetMaxPcieLinkWidth", api.max_link_width);
  api.compute_processes = resolve_process_list(handle, "nvmlDeviceGetComputeRunningProcesses");
  api.graphics_processes = resolve_process_list(handle, "nvmlDeviceGetGraphicsRunningProcesses");
  api.mps_processes = resolve_process_list(handle, "nvmlDeviceGetMPSComputeRunningProcesses");
  return api;
}

Obstacle obstacle_of(nvmlReturn_t failure) {
  switch (failure) {
    case NVML_ERROR_LIBRARY_NOT_FOUND:
      return Obstacle::kNoLibrary;
    case NVML_ERROR_DRIVER_NOT_LOADED:
      return Obstacle::kDriverNotLoaded;
    case NVML_ERROR_LIB_RM_VERSION_MISMATCH:
      return Obstacle::kVersionMismatch;
    case NVML_ERROR_NO_PERMISSION:
    case NVML_ERROR_OPERATING_SYSTEM:
      return Obstacle::kNoPermission;
    case NVML_ERROR_FUNCTION_NOT_FOUND:
      return Obstacle::kMissingSymbol;
    case NVML_ERROR_NOT_SUPPORTED:
      return Obstacle::kNotSupported;
    case NVML_ERROR_GPU_IS_LOST:
    case NVML_ERROR_RESET_REQUIRED:
      return Obstacle::kCardLost;
    case NVML_ERROR_TIMEOUT:
      return Obstacle::kTimedOut;
    default:
      return Obstacle::kFailed;
  }
}

}  // namespace stoker::gpu
