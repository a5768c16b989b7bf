#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// What the driver says at one moment. A reading that is empty is unknown, and a Gap beside it says why.
namespace stoker::gpu {

// Recordings store the numbers of these two enums: add at the end.
enum class Topic : std::uint8_t {
  kAll,
  kMemory,
  kUtil,
  kProcesses,
  kProcessMemory,
  kProcessUtil,
  kTemperature,
  kPower,
  kClocks,
  kLink,
};

enum class Obstacle : std::uint8_t {
  kNoLibrary,        // libnvidia-ml.so.1 cannot be loaded: no NVIDIA driver is installed, or none was passed in
  kDriverNotLoaded,  // the library is there, the kernel module is not
  kVersionMismatch,  // the driver was upgraded and its module not reloaded
  kNoPermission,
  kMissingSymbol,  // the driver is too old for this reading
  kNotSupported,
  kMig,
  kCardLost,
  kTimedOut,  // the call has not returned
  kFailed,
};

struct Gap {
  Topic topic = Topic::kAll;
  Obstacle obstacle = Obstacle::kFailed;

  bool operator==(const Gap&) const = default;
};

// One of the driver's own utilisation periods (1/6 s to 1 s), which ended `age_seconds` before the snapshot.
struct UtilPoint {
  double age_seconds = 0;
  int percent = 0;

  bool operator==(const UtilPoint&) const = default;
};

struct Process {
  // In a container this may be the host's pid: absent from /proc, or a stranger's.
  int pid = 0;
  std::optional<std::uint64_t> memory_bytes;
  // The mean since the previous snapshot; 0 where the driver keeps count and saw nothing run.
  std::optional<int> util_percent;
  // A display server or a browser, with no compute context.
  bool graphics_only = false;

  bool operator==(const Process&) const = default;
};

// Bits of Card::clock_reasons. Only kSlowdownFaults are faults: the power cap is usual at full load.
inline constexpr std::uint64_t kPowerCap = 0x4;
inline constexpr std::uint64_t kHardwareSlowdown = 0x8;
inline constexpr std::uint64_t kThermalSlowdown = 0x20 | 0x40;
inline constexpr std::uint64_t kPowerBrake = 0x80;
inline constexpr std::uint64_t kSlowdownFaults = kHardwareSlowdown | kThermalSlowdown | kPowerBrake;

struct Card {
  int index = 0;     // nvidia-smi's, which follows the PCI bus
  std::string uuid;  // empty for a card that has never answered
  std::string name;
  std::optional<int> minor_number;        // N of /dev/nvidiaN
  std::optional<int> compute_capability;  // 86 for 8.6
  bool mig = false;
  std::optional<int> most_contexts;  // as its compute mode allows: 1 if exclusive, 0 if prohibited

  std::optional<std::uint64_t> memory_total_bytes;
  std::optional<std::uint64_t> memory_used_bytes;  // as nvidia-smi shows it
  std::optional<std::uint64_t> memory_free_bytes;  // less than total - used, by the driver's reserve

  std::optional<int> util_percent;  // of the latest period
  // The share of that period with memory traffic: none for a kernel that only waits, as in a collective.
  std::optional<int> memory_util_percent;
  // Every period since the previous snapshot, oldest first; in the first snapshot, all that the driver remembers
  // (about 12 s). Where the driver has no history, one point of age 0 holds util_percent.
  std::vector<UtilPoint> util_history;

  std::optional<std::vector<Process>> processes;  // by pid; need not add up to memory_used_bytes

  std::optional<int> temperature_celsius;
  std::optional<int> power_watts;
  std::optional<int> power_limit_watts;
  std::optional<int> sm_clock_mhz;
  std::optional<int> max_sm_clock_mhz;
  std::optional<std::uint64_t> clock_reasons;
  std::optional<int> link_generation;
  std::optional<int> max_link_generation;
  std::optional<int> link_width;
  std::optional<int> max_link_width;

  std::vector<Gap> gaps;

  // As on DGX Spark and Jetson, where the driver has no figure for memory, and its PCIe link is a placeholder.
  bool shares_host_memory() const { return std::ranges::count(gaps, Gap{Topic::kMemory, Obstacle::kNotSupported}) > 0; }

  bool operator==(const Card&) const = default;
};

struct Snapshot {
  std::string driver_version;       // "535.104.05", or empty
  std::optional<int> cuda_version;  // the newest that the driver supports: 12020 for 12.2
  std::vector<Card> cards;
  std::optional<Obstacle> obstacle;  // why the driver as a whole says nothing

  bool operator==(const Snapshot&) const = default;
};

}  // namespace stoker::gpu
