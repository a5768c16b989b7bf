#pragma once

#include "stoker/doctor/telemetry/sample.h"

namespace stoker::test {

inline constexpr std::uint64_t kGiB = std::uint64_t{1} << 30;

// Add processes in the order of their pids. The reference lasts until the next is added.
inline telemetry::ProcessSample& add_process(telemetry::Sample& sample, int pid, int parent, const std::string& name,
                                             const std::string& command = "python train.py") {
  telemetry::ProcessSample& process = sample.processes.emplace_back();
  process.pid = pid;
  process.stat = {.name = name, .state = 'S', .parent = parent, .session = pid == 1 ? 1 : 5, .threads = 1};
  process.user = "alice";
  process.command = command;
  process.loads_data = name == "pt_data_worker";
  process.cpus = {0, 1};
  process.cgroup = 0;
  return process;
}

// Each of `pids` holds 1 GiB.
inline gpu::Card& add_card(telemetry::Sample& sample, const std::vector<int>& pids) {
  const int index = static_cast<int>(sample.gpu.cards.size());
  gpu::Card& card = sample.gpu.cards.emplace_back(gpu::Card{.index = index, .uuid = "GPU-" + std::to_string(index)});
  card.memory_total_bytes = 16 * kGiB;
  card.memory_used_bytes = pids.size() * kGiB;
  card.processes.emplace();
  for (const int pid : pids) card.processes->push_back({.pid = pid, .memory_bytes = kGiB});
  return card;
}

}  // namespace stoker::test
