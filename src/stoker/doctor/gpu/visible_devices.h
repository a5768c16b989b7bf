#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "stoker/doctor/gpu/readings.h"

namespace stoker::gpu {

// What CUDA makes of CUDA_VISIBLE_DEVICES, which NVML ignores.
struct VisibleDevices {
  std::vector<int> indexes;  // Card::index, in the order given
  // CUDA stops at the first entry that names no card, and hides those after it.
  std::string bad_entry;
  bool names_mig_instance = false;
  // Numbers follow CUDA's order, fastest card first, which NVML cannot tell unless the cards are all alike.
  bool is_guess = false;
};

// `device_order` is CUDA_DEVICE_ORDER.
VisibleDevices resolve_visible_devices(std::string_view list, std::string_view device_order,
                                       const std::vector<Card>& cards);

}  // namespace stoker::gpu
