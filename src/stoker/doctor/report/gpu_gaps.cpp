#include "stoker/doctor/report/gpu_gaps.h"

#include <fmt/ranges.h>

#include <array>
#include <map>

namespace stoker::report {
namespace {

using gpu::Obstacle;

std::string_view name_of(gpu::Topic topic) {
  constexpr std::array kNames = {
      "readings",    "memory", "utilisation", "processes", "memory by process", "utilisation by process",
      "temperature", "power",  "clocks",      "PCIe link"};
  const auto number = static_cast<std::size_t>(topic);
  return number < kNames.size() ? kNames[number] : "other readings";
}

std::string_view reason_of(Obstacle obstacle) {
  switch (obstacle) {
    case Obstacle::kNoPermission:
      return "this user may not read them";
    case Obstacle::kMissingSymbol:
      return "the driver is too old";
    case Obstacle::kNotSupported:
      return "not supported here";
    case Obstacle::kMig:
      return "not measured under MIG";
    case Obstacle::kCardLost:
      return "the card is lost, and needs a reset or a reboot";
    case Obstacle::kTimedOut:
      return "the driver has not answered";
    default:
      return "the driver reports an error";
  }
}

}  // namespace

std::string explain_driver(Obstacle obstacle) {
  switch (obstacle) {
    case Obstacle::kNoLibrary:
      return "no NVIDIA driver was found";
    case Obstacle::kDriverNotLoaded:
      return "the NVIDIA driver is not loaded";
    case Obstacle::kVersionMismatch:
      return "the NVIDIA driver was upgraded while running, and needs a reboot";
    case Obstacle::kNoPermission:
      return "this user may not open the NVIDIA devices";
    case Obstacle::kCardLost:
      return "a lost card keeps the NVIDIA driver from starting";
    case Obstacle::kTimedOut:
      return "the NVIDIA driver has not answered";
    case Obstacle::kMissingSymbol:
      return "the NVIDIA driver is too old";
    default:
      return "the NVIDIA driver reports an error";
  }
}

std::string explain_unattributed(const telemetry::UnattributedMemory& memory) {
  std::string pids;
  if (!memory.pids.empty()) pids = fmt::format(" (pid {})", fmt::join(memory.pids, ", "));
  switch (memory.reason) {
    case telemetry::Unseen::kOtherNamespace:
      return "holder not visible from this container" + pids;
    case telemetry::Unseen::kHidden:
      return "holder hidden by /proc's hidepid" + pids;
    case telemetry::Unseen::kEnded:
      break;
  }
  return pids.empty() ? "the driver names no holder" : "held for an ended process" + pids;
}

std::vector<std::string> explain_gaps(const telemetry::Window& window) {
  std::vector<std::string> lines;
  if (window.gpu_obstacle) lines.push_back(fmt::format("No GPU readings: {}.", explain_driver(*window.gpu_obstacle)));

  std::map<std::string, std::vector<int>> cards_by_gap;
  for (const telemetry::CardWindow& card : window.cards) {
    std::map<Obstacle, std::vector<std::string_view>> topics;
    for (const gpu::Gap& gap : card.card.gaps) topics[gap.obstacle].push_back(name_of(gap.topic));
    for (const auto& [obstacle, names] : topics) {
      cards_by_gap[fmt::format("{} unknown: {}", fmt::join(names, ", "), reason_of(obstacle))].push_back(
          card.card.index);
    }
  }
  for (const auto& [gap, cards] : cards_by_gap) lines.push_back(fmt::format("GPU {}: {}.", fmt::join(cards, ","), gap));
  if (window.hides_processes) lines.emplace_back("Other users' processes are hidden: /proc is mounted with hidepid.");
  return lines;
}

}  // namespace stoker::report
