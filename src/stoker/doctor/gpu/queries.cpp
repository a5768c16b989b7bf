#include "stoker/doctor/gpu/queries.h"

#include <algorithm>
#include <array>

namespace stoker::gpu {
namespace {

template <typename Call, typename... Args>
std::optional<int> read_number(Reading& reading, Topic topic, const Call& call, Args... args) {
  unsigned value = 0;
  if (!reading.check(topic, call(reading.cursor.handle, args..., &value))) return std::nullopt;
  return static_cast<int>(value);
}

void identify(const NvmlApi& api, Reading& reading) {
  Card& card = reading.card;
  nvmlDevice_t handle = nullptr;
  std::array<char, NVML_DEVICE_UUID_V2_BUFFER_SIZE + 1> uuid{};
  if (!reading.check(Topic::kAll, api.handle(card.index, &handle))) return;
  if (!reading.check(Topic::kAll, api.uuid(handle, uuid.data(), NVML_DEVICE_UUID_V2_BUFFER_SIZE))) return;
  reading.cursor.handle = handle;
  card.uuid = uuid.data();

  std::array<char, NVML_DEVICE_NAME_V2_BUFFER_SIZE + 1> name{};
  if (api.name(handle, name.data(), NVML_DEVICE_NAME_V2_BUFFER_SIZE) == NVML_SUCCESS) card.name = name.data();
  unsigned minor_number = 0;
  if (api.minor_number(handle, &minor_number) == NVML_SUCCESS) card.minor_number = static_cast<int>(minor_number);
  int major = 0;
  int minor = 0;
  if (api.compute_capability(handle, &major, &minor) == NVML_SUCCESS) card.compute_capability = major * 10 + minor;
}

void query_identity(const NvmlApi& api, Reading& reading) {
  if (reading.cursor.handle == nullptr) identify(api, reading);
  const nvmlDevice_t handle = reading.cursor.handle;
  if (handle == nullptr) return;

  nvmlComputeMode_t compute_mode = NVML_COMPUTEMODE_DEFAULT;
  const bool is_restricted =
      api.compute_mode(handle, &compute_mode) == NVML_SUCCESS && compute_mode != NVML_COMPUTEMODE_DEFAULT;
  reading.card.most_contexts =
      is_restricted ? std::optional(compute_mode == NVML_COMPUTEMODE_PROHIBITED ? 0 : 1) : std::nullopt;

  unsigned mode = 0;
  unsigned pending_mode = 0;
  reading.card.mig = api.mig_mode(handle, &mode, &pending_mode) == NVML_SUCCESS && mode == NVML_DEVICE_MIG_ENABLE;
  unsigned slots = 0;
  if (!reading.card.mig || api.max_mig_count(handle, &slots) != NVML_SUCCESS) return;
  for (unsigned slot = 0; slot < slots; ++slot) {
    nvmlDevice_t instance = nullptr;
    if (api.mig_handle(handle, slot, &instance) == NVML_SUCCESS) reading.mig_instances.push_back(instance);
  }
}

// The plain call counts the driver's own reserve as used, which nvidia-smi leaves out wherever _v2 exists.
nvmlReturn_t read_memory(const NvmlApi& api, nvmlDevice_t handle, nvmlMemory_t& memory) {
  nvmlMemory_v2_t detailed{.version = nvmlMemory_v2};
  if (api.memory_v2(handle, &detailed) != NVML_SUCCESS) return api.memory(handle, &memory);
  memory = {.total = detailed.total, .free = detailed.free, .used = detailed.used};
  return NVML_SUCCESS;
}

void query_memory(const NvmlApi& api, Reading& reading) {
  nvmlMemory_t memory{};
  nvmlReturn_t result = read_memory(api, reading.cursor.handle, memory);
  if (result != NVML_SUCCESS) {
    // Without privileges, a MIG card answers only for its instances.
    memory = {};
    for (const nvmlDevice_t instance : reading.mig_instances) {
      nvmlMemory_t part{};
      result = read_memory(api, instance, part);
      if (result != NVML_SUCCESS) break;
      memory = {.total = memory.total + part.total, .free = memory.free + part.free, .used = memory.used + part.used};
    }
  }
  if (!reading.check(Topic::kMemory, result)) return;
  reading.card.memory_total_bytes = memory.total;
  reading.card.memory_used_bytes = memory.used;
  reading.card.memory_free_bytes = memory.free;
}

// What a card can do at most does not change, and each call may be a trip into the kernel.
template <typename Call, typename... Args>
std::optional<int> read_once(std::optional<int>& known, Reading& reading, Topic topic, const Call& call, Args... args) {
  if (!known) known = read_number(reading, topic, call, args...);
  return known;
}

void query_temperature(const NvmlApi& api, Reading& reading) {
  reading.card.temperature_celsius = read_number(reading, Topic::kTemperature, api.temperature, NVML_TEMPERATURE_GPU);
}

void query_power(const NvmlApi& api, Reading& reading) {
  const auto watts = [&](const auto& call) -> std::optional<int> {
    const auto milliwatts = read_number(reading, Topic::kPower, call);
    return milliwatts ? std::optional((*milliwatts + 500) / 1000) : std::nullopt;
  };
  reading.card.power_watts = watts(api.power);
  reading.card.power_limit_watts = watts(api.power_limit);
}

void query_clocks(const NvmlApi& api, Reading& reading) {
  reading.card.sm_clock_mhz = read_number(reading, Topic::kClocks, api.clock, NVML_CLOCK_SM);
  reading.card.max_sm_clock_mhz =
      read_once(reading.cursor.max_sm_clock_mhz, reading, Topic::kClocks, api.max_clock, NVML_CLOCK_SM);
  unsigned long long reasons = 0;
  if (reading.check(Topic::kClocks, api.clock_reasons(reading.cursor.handle, &reasons))) {
    reading.card.clock_reasons = reasons;
  }
}

void query_link(const NvmlApi& api, Reading& reading) {
  reading.card.link_generation = read_number(reading, Topic::kLink, api.link_generation);
  reading.card.max_link_generation =
      read_once(reading.cursor.max_link_generation, reading, Topic::kLink, api.max_link_generation);
  reading.card.link_width = read_number(reading, Topic::kLink, api.link_width);
  reading.card.max_link_width = read_once(reading.cursor.max_link_width, reading, Topic::kLink, api.max_link_width);
}

// Most wanted first, since a call that hangs costs those after it one read.
constexpr std::array kQueries = {
    Query{Topic::kAll, query_identity},
    Query{Topic::kMemory, query_memory},
    Query{Topic::kUtil, query_util},
    Query{Topic::kProcesses, query_processes},
    Query{Topic::kProcessUtil, query_process_util},
    Query{Topic::kTemperature, query_temperature},
    Query{Topic::kPower, query_power},
    Query{Topic::kClocks, query_clocks},
    Query{Topic::kLink, query_link},
};

}  // namespace

void Reading::note(Topic topic, Obstacle obstacle) {
  if (obstacle == Obstacle::kCardLost) topic = Topic::kAll;
  if (obstacle == Obstacle::kNotSupported && card.mig) obstacle = Obstacle::kMig;
  if (std::ranges::find(card.gaps, topic, &Gap::topic) == card.gaps.end()) card.gaps.push_back({topic, obstacle});
}

bool Reading::check(Topic topic, nvmlReturn_t result) {
  if (result != NVML_SUCCESS) note(topic, obstacle_of(result));
  return result == NVML_SUCCESS;
}

std::span<const Query> card_queries() { return kQueries; }

}  // namespace stoker::gpu
