#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "stoker/doctor/gpu/nvml_api.h"
#include "stoker/doctor/gpu/readings.h"

namespace stoker::gpu {

// What one read of a card leaves for the next.
struct Cursor {
  nvmlDevice_t handle = nullptr;
  std::uint64_t newest_util_us = 0;
  std::uint64_t newest_process_util_us = 0;
  double newest_util_seen_seconds = 0;
  std::optional<int> max_sm_clock_mhz;
  std::optional<int> max_link_generation;
  std::optional<int> max_link_width;
};

// One read of one card, as far as it has come.
struct Reading {
  Cursor cursor;
  Card card;
  std::vector<nvmlDevice_t> mig_instances;
  std::vector<int> mps_clients;

  void note(Topic topic, Obstacle obstacle);
  // Whether `result` is success. If not, notes the gap.
  bool check(Topic topic, nvmlReturn_t result);
};

// A few calls that fail or hang together. Those of Topic::kAll come first, and the rest need them.
struct Query {
  Topic topic;
  void (*run)(const NvmlApi&, Reading&);
};

std::span<const Query> card_queries();

void query_util(const NvmlApi& api, Reading& reading);
void query_processes(const NvmlApi& api, Reading& reading);
void query_process_util(const NvmlApi& api, Reading& reading);

}  // namespace stoker::gpu
