#include "stoker/host/proc_text.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "stoker/base/clock.h"
#include "stoker/host/fields.h"

namespace stoker::host {
namespace {

double ticks_to_seconds(std::string_view ticks) {
  static const auto kTicksPerSecond = static_cast<double>(::sysconf(_SC_CLK_TCK));
  return static_cast<double>(parse_integer(ticks).value_or(0)) / kTicksPerSecond;
}

// The first words of `text`, and then empty ones. Unlike split() it allocates nothing, for the files read most.
template <std::size_t Count>
std::array<std::string_view, Count> first_words(std::string_view text) {
  const auto is_blank = [](char c) { return c == ' ' || c == '\n'; };
  std::array<std::string_view, Count> words;
  auto end = text.begin();
  for (std::string_view& word : words) {
    const auto start = std::find_if_not(end, text.end(), is_blank);
    end = std::find_if(start, text.end(), is_blank);
    word = {start, end};
  }
  return words;
}

}  // namespace

std::optional<ProcessStat> parse_stat(std::string_view text) {
  // The name may itself hold parentheses, blanks and newlines.
  const std::size_t open = text.find('(');
  const std::size_t close = text.rfind(')');
  if (close == std::string_view::npos || open > close) return std::nullopt;
  const auto fields = first_words<50>(text.substr(close + 1));
  // Numbered as in proc(5).
  const auto field = [&](std::size_t number) { return fields.at(number - 3); };
  if (field(24).empty()) return std::nullopt;
  static const std::int64_t kPageBytes = ::sysconf(_SC_PAGESIZE);
  return ProcessStat{
      .name = std::string(text.substr(open + 1, close - open - 1)),
      .state = field(3).front(),
      .parent = parse_integer<int>(field(4)).value_or(0),
      .session = parse_integer<int>(field(6)).value_or(0),
      .threads = parse_integer<int>(field(20)).value_or(0),
      .user_seconds = ticks_to_seconds(field(14)),
      .system_seconds = ticks_to_seconds(field(15)),
      .reaped_seconds = ticks_to_seconds(field(16)) + ticks_to_seconds(field(17)),
      .start_seconds = ticks_to_seconds(field(22)),
      .virtual_bytes = parse_integer(field(23)).value_or(0),
      .resident_bytes = parse_integer<std::uint32_t>(field(24)).value_or(0) * kPageBytes,
      .page_faults = parse_integer(field(10)).value_or(0),
      .exit_status = parse_integer<int>(field(52)).value_or(0),
  };
}

std::optional<ProcessStatus> parse_status(std::string_view text) {
  const auto uid = find_integer(text, "Uid:");
  if (!uid) return std::nullopt;
  return ProcessStatus{
      .uid = static_cast<unsigned>(*uid),
      .cpus = parse_cpu_list(find_field(text, "Cpus_allowed_list:").value_or("")),
      .anonymous_bytes = find_kilobytes_as_bytes(text, "RssAnon:"),
      .pending_signals = parse_integer<std::uint64_t>(find_field(text, "ShdPnd:").value_or(""), 16).value_or(0),
  };
}

std::optional<SchedulerStat> parse_schedstat(std::string_view text) {
  const auto [run_ns, delay_ns, wakeups] = first_words<3>(text);
  // A kernel that keeps no such statistics prints zeros.
  if (wakeups.empty() || wakeups == "0") return std::nullopt;
  return SchedulerStat{to_seconds(parse_integer(run_ns).value_or(0)), to_seconds(parse_integer(delay_ns).value_or(0)),
                       parse_integer(wakeups).value_or(0)};
}

std::optional<ProcessIo> parse_io(std::string_view text) {
  const auto read_bytes = find_integer(text, "rchar:");
  if (!read_bytes) return std::nullopt;
  return ProcessIo{*read_bytes, find_integer(text, "read_bytes:").value_or(0),
                   find_integer(text, "write_bytes:").value_or(0)};
}

std::optional<ProcessMemory> parse_smaps_rollup(std::string_view text) {
  const auto proportional = find_kilobytes_as_bytes(text, "Pss:");
  const auto dirty = find_kilobytes_as_bytes(text, "Private_Dirty:");
  if (!proportional || !dirty) return std::nullopt;
  return ProcessMemory{*proportional, *dirty};
}

std::vector<std::string> parse_mapped_libraries(std::string_view maps) {
  std::vector<std::string> libraries;
  for (const std::string_view line : split(maps, "\n")) {
    const std::size_t slash = line.find('/');
    if (slash == std::string_view::npos || line.find(".so", slash) == std::string_view::npos) continue;
    if (libraries.empty() || libraries.back() != line.substr(slash)) libraries.emplace_back(line.substr(slash));
  }
  std::ranges::sort(libraries);
  libraries.erase(std::unique(libraries.begin(), libraries.end()), libraries.end());
  return libraries;
}

std::vector<CpuTime> parse_cpu_times(std::string_view text) {
  std::vector<CpuTime> times;
  while (text.starts_with("cpu")) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    // cpuN user nice system idle iowait irq softirq steal
    const auto fields = first_words<9>(line);
    const auto cpu = parse_integer<int>(line.substr(3));
    if (!cpu || fields.back().empty()) continue;
    CpuTime& time = times.emplace_back(CpuTime{.cpu = *cpu});
    for (const int index : {1, 2, 3, 6, 7, 8}) time.busy_seconds += ticks_to_seconds(fields.at(index));
    for (const int index : {4, 5}) time.idle_seconds += ticks_to_seconds(fields.at(index));
  }
  return times;
}

std::optional<Capacity> parse_meminfo(std::string_view text) {
  const auto total = find_kilobytes_as_bytes(text, "MemTotal:");
  const auto available = find_kilobytes_as_bytes(text, "MemAvailable:");
  if (!total || !available) return std::nullopt;
  return Capacity{*total, *available};
}

std::optional<double> parse_uptime(std::string_view text) {
  const auto parts = split(text, ". ");
  const auto whole = parts.size() < 2 ? std::nullopt : parse_integer(parts[0]);
  if (!whole) return std::nullopt;
  return static_cast<double>(*whole) + parse_integer<int>(parts[1]).value_or(0) / 100.0;
}

}  // namespace stoker::host
