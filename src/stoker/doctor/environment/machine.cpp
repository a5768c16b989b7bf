#include "stoker/doctor/environment/machine.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "stoker/base/error.h"
#include "stoker/base/text.h"
#include "stoker/doctor/environment/gpu_models.h"
#include "stoker/doctor/environment/tree.h"

namespace stoker::environment {
namespace {

using binaries::parse_version;

std::vector<GpuKind> kinds_named(const std::vector<std::string>& names) {
  std::vector<GpuKind> kinds;
  for (const std::string& name : names) {
    const auto capability = capability_of(name);
    if (!capability) {
      throw Error("the GPU \"{}\" is not known; give its compute capability instead, as in --gpu sm_86",
                  printable(name));
    }
    kinds.push_back({name, *capability});
  }
  return kinds;
}

void add_cards(Machine& machine, const gpu::Snapshot& snapshot) {
  for (const gpu::Card& card : snapshot.cards) {
    const auto capability = card.compute_capability ? card.compute_capability : capability_of(card.name);
    const auto same = std::ranges::find(machine.gpus, card.name, &GpuKind::name);
    if (same != machine.gpus.end()) {
      ++same->count;
    } else if (capability) {
      machine.gpus.push_back({card.name, *capability});
    }
  }
  if (!machine.gpus.empty()) return;
  // A library with no kernel module is usual on a cluster's login node, or in an image being built.
  const bool has_no_driver =
      snapshot.obstacle == gpu::Obstacle::kNoLibrary || snapshot.obstacle == gpu::Obstacle::kDriverNotLoaded;
  if (!has_no_driver) machine.fault = snapshot.obstacle;
  if (!snapshot.cards.empty()) {
    const auto& gaps = snapshot.cards.front().gaps;
    machine.fault = gaps.empty() ? gpu::Obstacle::kNotSupported : gaps.front().obstacle;
  }
}

// The libcuda that comes first on the library path counts, and its real name holds its version.
void apply_compat_library(Machine& machine, const Variables& variables) {
  constexpr std::string_view kStem = "libcuda.so.";
  for (const std::string& folder : variables.folders("LD_LIBRARY_PATH")) {
    const std::string path = real_path(folder + "/libcuda.so.1");
    if (!exists(path)) continue;
    const std::string name = std::filesystem::path(path).filename();
    const std::string version = name.starts_with(kStem) ? name.substr(kStem.size()) : "";
    if (parse_version(version) <= parse_version(machine.driver)) return;
    machine.compat_library = path;
    machine.compat_is_unsupported = std::ranges::any_of(
        machine.gpus, [](const GpuKind& gpu) { return gpu.name.find("GeForce") != std::string::npos; });
    if (!machine.compat_is_unsupported) machine.driver = version;
    return;
  }
}

// The driver makes the folder if it can, so what counts is the nearest one that exists.
bool can_write_under(std::filesystem::path path) {
  while (path.has_relative_path() && !exists(path)) path = path.parent_path();
  if (path.empty()) path = ".";
  std::error_code unknown;
  return std::filesystem::is_directory(path, unknown) && ::access(path.c_str(), W_OK | X_OK) == 0;
}

JitCache describe_cache(const std::string& driver, const Variables& variables) {
  // NVIDIA raised the default during CUDA 11.
  const auto version = parse_version(driver);
  const std::uint64_t default_bytes = std::uint64_t{version && version->major < 470 ? 256U : 1024U} << 20;
  JitCache cache;
  cache.path = variables.find("CUDA_CACHE_PATH").value_or(variables.text("HOME") + "/.nv/ComputeCache");
  cache.is_disabled = variables.is_on("CUDA_CACHE_DISABLE");
  cache.is_writable = can_write_under(cache.path);
  // The driver reads a plain number, and stops at a unit.
  const std::string limit = variables.text("CUDA_CACHE_MAXSIZE");
  const auto limit_bytes = parse_bytes(limit.substr(0, limit.find_first_not_of("0123456789")));
  cache.limit_bytes = std::min(limit_bytes.value_or(default_bytes), kLargestJitCacheBytes);
  return cache;
}

}  // namespace

binaries::Target Machine::target(const GpuKind& gpu) const {
  return {gpu.capability, parse_version(driver), force_ptx, disable_ptx};
}

Machine describe_machine(const gpu::Snapshot& snapshot, const std::vector<std::string>& gpus, const std::string& driver,
                         const Variables& variables) {
  if (!driver.empty() && parse_version(driver) < binaries::Version{100, 0}) {
    throw Error("\"{}\" is not a driver version; give what nvidia-smi shows as Driver Version, as in --driver 535.104",
                printable(driver));
  }
  Machine machine{.gpus = kinds_named(gpus), .driver = driver};
  if (gpus.empty()) {
    add_cards(machine, snapshot);
    if (driver.empty()) machine.driver = snapshot.driver_version;
    if (driver.empty() && !machine.gpus.empty()) apply_compat_library(machine, variables);
    if (!machine.gpus.empty()) machine.visible_devices_setting = variables.find("CUDA_VISIBLE_DEVICES");
    machine.visible_devices = gpu::resolve_visible_devices(variables.text("CUDA_VISIBLE_DEVICES"),
                                                           variables.text("CUDA_DEVICE_ORDER"), snapshot.cards);
  }
  machine.force_ptx = variables.is_on("CUDA_FORCE_PTX_JIT") || variables.is_on("CUDA_FORCE_JIT");
  machine.disable_ptx = variables.is_on("CUDA_DISABLE_PTX_JIT") || variables.is_on("CUDA_DISABLE_JIT");
  machine.cache = describe_cache(machine.driver, variables);
  if (struct statvfs shm{}; ::statvfs("/dev/shm", &shm) == 0) machine.shm_bytes = shm.f_blocks * shm.f_frsize;
  return machine;
}

}  // namespace stoker::environment
