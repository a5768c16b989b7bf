#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

// The machine that the double pretends to be, read from the folder in $NVML_DOUBLE_SCENE.
//
// `scene` has a record on each line: a kind (driver, card, process or fault), then key=value fields, all separated by
// tabs. `contexts/` has a file for each card that a real process drives. tests/support/simulated_gpu.py writes both.
namespace nvml_double {

inline constexpr int kPeriodsPerSecond = 6;
inline constexpr int kRememberedPeriods = 72;

struct Record {
  std::map<std::string, std::string, std::less<>> fields;

  std::string text(std::string_view key) const;
  std::optional<std::int64_t> number(std::string_view key) const;
};

struct Process {
  unsigned pid = 0;
  char kind = 'C';  // Compute, Graphics or MPS
  std::optional<std::uint64_t> memory_bytes;
  bool listed = true;                                 // false once it has ended, though its work stays in the history
  std::vector<std::pair<std::int64_t, double>> busy;  // the share of each period; the last entry for one counts
  double steady_busy = 0;                             // the same for a process that the scene only describes

  double busy_in(std::int64_t period) const;
};

struct Card {
  Record record;
  std::vector<int> util_pattern;  // repeats, a value each period
  std::vector<Process> processes;
  std::uint64_t used_bytes = 0;
  bool spinning = false;  // in a kernel that moves no memory

  unsigned util_in(std::int64_t period) const;
};

struct Machine {
  Record driver;
  std::vector<Card> cards;
  std::vector<Record> faults;
};

void open_scene();

// The machine as it is now. Never null.
std::shared_ptr<const Machine> machine();

std::int64_t last_complete_period();
std::uint64_t unix_us_at_end_of(std::int64_t period);

}  // namespace nvml_double
