// NVML's functions, answered from the scene. DRIVER_BRANCH picks the symbols and layouts of a real driver: 470 has no
// _v3 or memory_v2, 535 stands for 535.43 to 535.86 with their 32-byte process entries, and 590 is current.
#pragma GCC visibility push(default)
#include <nvml.h>
#pragma GCC visibility pop

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <functional>
#include <thread>
#include <utility>

#include "machine.h"

// A card, or one of its MIG instances.
struct nvmlDevice_st {  // NOLINT(readability-identifier-naming)
  int card;
  bool is_instance;
};

namespace {

using nvml_double::Card;
using nvml_double::kRememberedPeriods;
using nvml_double::last_complete_period;
using nvml_double::Machine;
using nvml_double::machine;
using nvml_double::unix_us_at_end_of;

constexpr int kMostCards = 64;
constexpr int kNoCard = -1;
[[maybe_unused]] constexpr std::size_t kV3EntryBytes = DRIVER_BRANCH == 535 ? 32 : 24;

nvmlDevice_t handle_of(int card, bool is_instance) {
  static auto handles = [] {
    std::array<nvmlDevice_st, 2 * kMostCards> all{};
    for (int i = 0; i < 2 * kMostCards; ++i) all[i] = {i / 2, i % 2 == 1};
    return all;
  }();
  return &handles.at(2 * card + static_cast<int>(is_instance));
}

// The answer, or the result of a fault planted on this call. A hang lasts until the scene no longer has it.
nvmlReturn_t unless_faulty(std::string_view call, int card, const std::function<nvmlReturn_t(const Machine&)>& answer) {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
    const auto now = machine();
    const auto planted = std::ranges::find_if(now->faults, [&](const nvml_double::Record& record) {
      return call.starts_with(record.text("call")) && record.number("card").value_or(card) == card;
    });
    if (planted == now->faults.end()) return answer(*now);
    if (planted->text("result") != "hang") return static_cast<nvmlReturn_t>(*planted->number("result"));
  }
}

nvmlReturn_t fault(std::string_view call, int card) {
  return unless_faulty(call, card, [](const Machine&) { return NVML_SUCCESS; });
}

nvmlReturn_t on_card(const char* call, nvmlDevice_t device, const std::function<nvmlReturn_t(const Card&)>& answer) {
  return unless_faulty(call, device->card, [&](const Machine& now) {
    // A hung call can outlive its scene, as when a test's folder is removed.
    return device->card < std::ssize(now.cards) ? answer(now.cards[device->card]) : NVML_ERROR_GPU_IS_LOST;
  });
}

// A field that the scene leaves out is one that the card does not support.
template <typename Number>
nvmlReturn_t field(const char* call, nvmlDevice_t device, const char* key, Number* value) {
  return on_card(call, device, [&](const Card& card) {
    const auto number = card.record.number(key);
    if (number) *value = static_cast<Number>(*number);
    return number ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
  });
}

nvmlReturn_t copy_text(const std::string& text, char* buffer, unsigned length) {
  if (text.size() >= length) return NVML_ERROR_INSUFFICIENT_SIZE;
  std::memcpy(buffer, text.c_str(), text.size() + 1);
  return NVML_SUCCESS;
}

unsigned mig_instances(const Card& card) { return card.record.number("mig_instances").value_or(0); }

nvmlReturn_t start(const char* call) {
  nvml_double::open_scene();
  return machine()->driver.fields.empty() ? NVML_ERROR_DRIVER_NOT_LOADED : fault(call, kNoCard);
}

// A MIG card is seen as an unprivileged user sees it: equal instances answer, and the parent refuses.
nvmlReturn_t read_memory(const char* call, nvmlDevice_t device, nvmlMemory_v2_t& memory) {
  return on_card(call, device, [&](const Card& card) {
    const auto total = card.record.number("total_bytes");
    if (!total) return NVML_ERROR_NOT_SUPPORTED;
    if (mig_instances(card) > 0 && !device->is_instance) return NVML_ERROR_NO_PERMISSION;
    const unsigned parts = std::max(1U, mig_instances(card));
    memory.total = *total / parts;
    memory.reserved = DRIVER_BRANCH >= 510 ? card.record.number("reserved_bytes").value_or(0) / parts : 0;
    memory.used = std::min<std::uint64_t>(card.used_bytes / parts, memory.total - memory.reserved);
    memory.free = memory.total - memory.reserved - memory.used;
    return NVML_SUCCESS;
  });
}

nvmlReturn_t list_processes(const char* call, nvmlDevice_t device, char kind, std::size_t entry_bytes, unsigned* count,
                            void* entries) {
  return on_card(call, device, [&](const Card& card) {
    if (mig_instances(card) > 0 && !device->is_instance) return NVML_ERROR_NO_PERMISSION;
    const unsigned capacity = std::exchange(*count, 0);
    for (const auto& process : card.processes) {
      if (!process.listed || process.kind != kind || ++*count > capacity) continue;
      const nvmlProcessInfo_v2_t entry{process.pid, process.memory_bytes.value_or(~0ULL), ~0U, ~0U};
      auto* const slot = static_cast<char*>(entries) + (*count - 1) * entry_bytes;
      std::memset(slot, 0, entry_bytes);
      std::memcpy(slot, &entry, std::min(entry_bytes, sizeof entry));
    }
    return *count > capacity ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
  });
}

std::vector<std::int64_t> periods_since(std::uint64_t unix_us) {
  std::vector<std::int64_t> periods;
  const std::int64_t last = last_complete_period();
  for (std::int64_t period = last - kRememberedPeriods + 1; period <= last; ++period) {
    if (unix_us_at_end_of(period) > unix_us) periods.push_back(period);
  }
  return periods;
}

}  // namespace

// The parameters are named here for what the double does with them.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
nvmlReturn_t nvmlInit_v2() { return start(__func__); }
nvmlReturn_t nvmlInitWithFlags(unsigned /*flags*/) { return start(__func__); }
nvmlReturn_t nvmlShutdown() { return NVML_SUCCESS; }
const char* nvmlErrorString(nvmlReturn_t /*result*/) { return "an error of the NVML double"; }

nvmlReturn_t nvmlSystemGetDriverVersion(char* version, unsigned length) {
  return copy_text(machine()->driver.text("version"), version, length);
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion(int* version) {
  *version = static_cast<int>(machine()->driver.number("cuda").value_or(0));
  return *version > 0 ? NVML_SUCCESS : NVML_ERROR_UNKNOWN;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) {
  *count = machine()->cards.size();
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* device) {
  if (index >= machine()->cards.size()) return NVML_ERROR_INVALID_ARGUMENT;
  *device = handle_of(static_cast<int>(index), false);
  return fault(__func__, static_cast<int>(index));
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned* index) {
  *index = device->card;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* uuid, unsigned length) {
  return on_card(__func__, device, [&](const Card& card) { return copy_text(card.record.text("uuid"), uuid, length); });
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* name, unsigned length) {
  return on_card(__func__, device, [&](const Card& card) { return copy_text(card.record.text("name"), name, length); });
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t* pci) {
  *pci = {.bus = static_cast<unsigned>(device->card + 1)};
  std::snprintf(pci->busId, sizeof pci->busId, "00000000:%02X:00.0", pci->bus);
  return fault(__func__, device->card);
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int* major, int* minor) {
  int capability = 0;
  const nvmlReturn_t result = field(__func__, device, "capability", &capability);
  *major = capability / 10;
  *minor = capability % 10;
  return result;
}

nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t device, nvmlComputeMode_t* mode) {
  return field(__func__, device, "compute_mode", mode);
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned* current, unsigned* pending) {
  *current = *pending = NVML_DEVICE_MIG_ENABLE;
  unsigned instances = 0;
  return field(__func__, device, "mig_instances", &instances);
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index, nvmlDevice_t* instance) {
  *instance = handle_of(device->card, true);
  return on_card(__func__, device,
                 [&](const Card& card) { return index < mig_instances(card) ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND; });
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory) {
  nvmlMemory_v2_t detailed{};
  const nvmlReturn_t result = read_memory(__func__, device, detailed);
  *memory = {.total = detailed.total, .free = detailed.free, .used = detailed.used + detailed.reserved};
  return result;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* rates) {
  return on_card(__func__, device, [&](const Card& card) {
    rates->gpu = card.util_in(last_complete_period());
    rates->memory = card.spinning ? 0 : (rates->gpu + 1) / 2;
    return mig_instances(card) > 0 ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetSamples(nvmlDevice_t device, nvmlSamplingType_t kind, unsigned long long since_us,
                                  nvmlValueType_t* type, unsigned* count, nvmlSample_t* samples) {
  return on_card(__func__, device, [&](const Card& card) {
    if (kind != NVML_GPU_UTILIZATION_SAMPLES || mig_instances(card) > 0) return NVML_ERROR_NOT_SUPPORTED;
    const auto periods = periods_since(since_us);
    if (periods.empty()) return NVML_ERROR_NOT_FOUND;
    *type = NVML_VALUE_TYPE_UNSIGNED_INT;
    *count = samples != nullptr ? std::min<std::size_t>(*count, periods.size()) : periods.size();
    for (unsigned i = 0; samples != nullptr && i < *count; ++i) {
      samples[i] = {.timeStamp = unix_us_at_end_of(periods[i]), .sampleValue = {.ullVal = ~0ULL}};
      samples[i].sampleValue.uiVal = card.util_in(periods[i]);  // The rest of the union is rubbish.
    }
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device, nvmlProcessUtilizationSample_t* samples,
                                             unsigned* count, unsigned long long since_us) {
  return on_card(__func__, device, [&](const Card& card) {
    if (mig_instances(card) > 0) return NVML_ERROR_NOT_SUPPORTED;
    if (samples == nullptr || *count < card.processes.size()) {
      *count = std::max<std::size_t>(kRememberedPeriods, card.processes.size());
      return NVML_ERROR_INSUFFICIENT_SIZE;
    }
    const auto periods = periods_since(since_us);
    const auto host_offset = static_cast<unsigned>(machine()->driver.number("util_pid_offset").value_or(0));
    *count = 0;
    for (const auto& process : card.processes) {
      double busy = 0;
      for (const std::int64_t period : periods) busy += process.busy_in(period);
      if (busy == 0) continue;
      samples[(*count)++] = {.pid = process.pid + host_offset,
                             .timeStamp = unix_us_at_end_of(periods.back()),
                             .smUtil = static_cast<unsigned>(std::lround(100 * busy / std::ssize(periods)))};
    }
    return *count > 0 ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
  });
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t /*sensor*/, unsigned* celsius) {
  return field(__func__, device, "temperature_celsius", celsius);
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned* milliwatts) {
  return on_card(__func__, device, [&](const Card& card) {
    const auto idle = card.record.number("idle_milliwatts");
    const auto full = card.record.number("busy_milliwatts");
    if (!idle || !full) return NVML_ERROR_NOT_SUPPORTED;
    *milliwatts = *idle + (*full - *idle) * card.util_in(last_complete_period()) / 100;
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t /*clock*/, unsigned* mhz) {
  return field(__func__, device, "clock_mhz", mhz);
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t /*clock*/, unsigned* mhz) {
  return field(__func__, device, "max_clock_mhz", mhz);
}

#define FIELD(call, Number, key) \
  nvmlReturn_t call(nvmlDevice_t device, std::add_pointer_t<Number> value) { return field(#call, device, key, value); }

FIELD(nvmlDeviceGetMinorNumber, unsigned, "minor_number")
FIELD(nvmlDeviceGetMaxMigDeviceCount, unsigned, "mig_instances")
FIELD(nvmlDeviceGetEnforcedPowerLimit, unsigned, "limit_milliwatts")
FIELD(nvmlDeviceGetPowerManagementLimit, unsigned, "limit_milliwatts")
FIELD(nvmlDeviceGetFanSpeed, unsigned, "fan_percent")
FIELD(nvmlDeviceGetCurrPcieLinkGeneration, unsigned, "link_generation")
FIELD(nvmlDeviceGetMaxPcieLinkGeneration, unsigned, "max_link_generation")
FIELD(nvmlDeviceGetCurrPcieLinkWidth, unsigned, "link_width")
FIELD(nvmlDeviceGetMaxPcieLinkWidth, unsigned, "max_link_width")
FIELD(nvmlDeviceGetCurrentClocksThrottleReasons, unsigned long long, "clock_reasons")

#define PROCESS_LIST(call, Entry, kind, entry_bytes)                                           \
  nvmlReturn_t call(nvmlDevice_t device, unsigned* count, std::add_pointer_t<Entry> entries) { \
    return list_processes(#call, device, kind, entry_bytes, count, entries);                   \
  }

PROCESS_LIST(nvmlDeviceGetComputeRunningProcesses, nvmlProcessInfo_v1_t, 'C', 16)
PROCESS_LIST(nvmlDeviceGetGraphicsRunningProcesses, nvmlProcessInfo_v1_t, 'G', 16)
PROCESS_LIST(nvmlDeviceGetComputeRunningProcesses_v2, nvmlProcessInfo_v2_t, 'C', 24)
PROCESS_LIST(nvmlDeviceGetGraphicsRunningProcesses_v2, nvmlProcessInfo_v2_t, 'G', 24)
PROCESS_LIST(nvmlDeviceGetMPSComputeRunningProcesses_v2, nvmlProcessInfo_v2_t, 'M', 24)

#if DRIVER_BRANCH >= 535
PROCESS_LIST(nvmlDeviceGetComputeRunningProcesses_v3, nvmlProcessInfo_t, 'C', kV3EntryBytes)
PROCESS_LIST(nvmlDeviceGetGraphicsRunningProcesses_v3, nvmlProcessInfo_t, 'G', kV3EntryBytes)
PROCESS_LIST(nvmlDeviceGetMPSComputeRunningProcesses_v3, nvmlProcessInfo_t, 'M', kV3EntryBytes)
FIELD(nvmlDeviceGetCurrentClocksEventReasons, unsigned long long, "clock_reasons")

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory) {
  if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  return read_memory(__func__, device, *memory);
}

nvmlReturn_t nvmlDeviceGetConfComputeMemSizeInfo(nvmlDevice_t /*device*/, nvmlConfComputeMemSizeInfo_t* /*sizes*/) {
  return NVML_ERROR_NOT_SUPPORTED;
}
#endif

#if DRIVER_BRANCH > 535
nvmlReturn_t nvmlDeviceGetRunningProcessDetailList(nvmlDevice_t /*device*/, nvmlProcessDetailList_t* /*list*/) {
  return NVML_ERROR_NOT_SUPPORTED;
}
#endif

// Other monitors ask for these, and are slowed by their errors if the symbols are missing.
#define UNSUPPORTED(call, ...) \
  nvmlReturn_t call(nvmlDevice_t, __VA_ARGS__) { return NVML_ERROR_NOT_SUPPORTED; }

UNSUPPORTED(nvmlDeviceGetEncoderUtilization, unsigned*, unsigned*)
UNSUPPORTED(nvmlDeviceGetDecoderUtilization, unsigned*, unsigned*)
UNSUPPORTED(nvmlDeviceGetDisplayActive, nvmlEnableState_t*)
UNSUPPORTED(nvmlDeviceGetPersistenceMode, nvmlEnableState_t*)
UNSUPPORTED(nvmlDeviceGetPerformanceState, nvmlPstates_t*)
UNSUPPORTED(nvmlDeviceGetDriverModel, nvmlDriverModel_t*, nvmlDriverModel_t*)
UNSUPPORTED(nvmlDeviceGetTotalEccErrors, nvmlMemoryErrorType_t, nvmlEccCounterType_t, unsigned long long*)
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
