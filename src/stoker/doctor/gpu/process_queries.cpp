// Who is on a card: each process's memory, and its share of the utilisation.
#include <algorithm>
#include <cstring>
#include <map>

#include "stoker/doctor/gpu/queries.h"

namespace stoker::gpu {
namespace {

constexpr int kAttempts = 4;
constexpr unsigned kSpareEntries = 16;

// Appends the entries of one list. It can grow between being measured and being read.
nvmlReturn_t read_list(const ProcessList& list, nvmlDevice_t handle, std::vector<Process>& processes) {
  unsigned count = 0;
  std::vector<std::byte> buffer;
  nvmlReturn_t result = list.call(handle, &count, nullptr);
  for (int attempt = 0; attempt < kAttempts && result == NVML_ERROR_INSUFFICIENT_SIZE; ++attempt) {
    count += kSpareEntries;
    buffer.assign(count * kLargestProcessEntryBytes, std::byte{0});
    result = list.call(handle, &count, buffer.data());
  }
  if (result != NVML_SUCCESS) return result;

  for (std::size_t i = 0; i < std::min<std::size_t>(count, buffer.size() / kLargestProcessEntryBytes); ++i) {
    nvmlProcessInfo_v1_t entry;
    std::memcpy(&entry, buffer.data() + i * list.entry_bytes, sizeof entry);
    Process& process = processes.emplace_back(Process{.pid = static_cast<int>(entry.pid)});
    // No context is free of charge: 0 is how some drivers say "unknown" inside a container.
    if (entry.usedGpuMemory != 0 && entry.usedGpuMemory != static_cast<unsigned long long>(NVML_VALUE_NOT_AVAILABLE)) {
      process.memory_bytes = entry.usedGpuMemory;
    }
  }
  return NVML_SUCCESS;
}

// One list for the whole card. Without privileges, a MIG card answers only for its instances.
nvmlReturn_t read_card_list(const ProcessList& list, const Reading& reading, std::vector<Process>& processes) {
  nvmlReturn_t result = read_list(list, reading.cursor.handle, processes);
  if (result == NVML_SUCCESS) return result;
  for (const nvmlDevice_t instance : reading.mig_instances) {
    if (read_list(list, instance, processes) == NVML_SUCCESS) result = NVML_SUCCESS;
  }
  return result;
}

nvmlReturn_t read_util_samples(const NvmlApi& api, Cursor& cursor,
                               std::vector<nvmlProcessUtilizationSample_t>& samples) {
  const std::uint64_t since_us = cursor.newest_process_util_us;
  unsigned count = 0;
  nvmlReturn_t result = api.process_utilization(cursor.handle, nullptr, &count, since_us);
  for (int attempt = 0; attempt < kAttempts && result == NVML_ERROR_INSUFFICIENT_SIZE; ++attempt) {
    count += kSpareEntries;
    samples.assign(count, {});
    result = api.process_utilization(cursor.handle, samples.data(), &count, since_us);
  }
  samples.resize(result == NVML_SUCCESS ? std::min<std::size_t>(count, samples.size()) : 0);
  std::erase_if(samples, [&](const auto& sample) { return sample.timeStamp <= since_us || sample.smUtil > 100; });
  for (const auto& sample : samples) {
    cursor.newest_process_util_us = std::max<std::uint64_t>(cursor.newest_process_util_us, sample.timeStamp);
  }
  return result == NVML_ERROR_NOT_FOUND ? NVML_SUCCESS : result;
}

}  // namespace

void query_processes(const NvmlApi& api, Reading& reading) {
  std::vector<Process> listed;
  if (!reading.check(Topic::kProcesses, read_card_list(api.compute_processes, reading, listed))) return;
  const std::size_t first_mps = listed.size();
  read_card_list(api.mps_processes, reading, listed);
  const std::size_t first_graphics = listed.size();
  read_card_list(api.graphics_processes, reading, listed);

  // A process with two kinds of context is on two lists, each time with all of its memory.
  std::map<int, Process> by_pid;
  for (std::size_t i = 0; i < listed.size(); ++i) {
    listed[i].graphics_only = i >= first_graphics;
    if (i >= first_mps && i < first_graphics) reading.mps_clients.push_back(listed[i].pid);
    Process& merged = by_pid.try_emplace(listed[i].pid, listed[i]).first->second;
    merged.memory_bytes = std::max(merged.memory_bytes, listed[i].memory_bytes);
  }
  auto& processes = reading.card.processes.emplace();
  for (const auto& [pid, process] : by_pid) {
    processes.push_back(process);
    if (!process.memory_bytes) reading.note(Topic::kProcessMemory, Obstacle::kNotSupported);
  }
}

void query_process_util(const NvmlApi& api, Reading& reading) {
  Card& card = reading.card;
  if (!card.processes || card.processes->empty()) return;
  std::vector<nvmlProcessUtilizationSample_t> samples;
  if (!reading.check(Topic::kProcessUtil, read_util_samples(api, reading.cursor, samples))) return;

  bool anyone_ran = false;
  for (Process& process : *card.processes) {
    unsigned sum = 0;
    unsigned count = 0;
    for (const auto& sample : samples) {
      if (static_cast<int>(sample.pid) != process.pid) continue;
      sum += sample.smUtil;
      ++count;
    }
    if (count > 0) process.util_percent = static_cast<int>((sum + count / 2) / count);
    anyone_ran |= sum > 0;
  }

  // Only processes that ran have samples. But silence is no proof of rest if the card worked and nobody listed did,
  // as when the samples carry another namespace's pids; and the work of MPS clients is credited to their server.
  const bool card_rested =
      card.util_percent == 0 && std::ranges::all_of(card.util_history, [](UtilPoint p) { return p.percent == 0; });
  for (Process& process : *card.processes) {
    const bool is_mps_client = std::ranges::count(reading.mps_clients, process.pid) > 0;
    if (!process.util_percent && (card_rested || (anyone_ran && !is_mps_client))) process.util_percent = 0;
  }
}

}  // namespace stoker::gpu
