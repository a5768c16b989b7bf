#include "stoker/host/proc_fs.h"

#include <dirent.h>
#include <fmt/format.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>

#include "stoker/base/clock.h"
#include "stoker/base/file.h"
#include "stoker/host/fields.h"

namespace stoker::host {
namespace {

double ticks_to_seconds(std::string_view ticks) {
  static const auto kTicksPerSecond = static_cast<double>(::sysconf(_SC_CLK_TCK));
  return static_cast<double>(parse_integer(ticks).value_or(0)) / kTicksPerSecond;
}

struct CloseDirectory {
  void operator()(DIR* directory) const { ::closedir(directory); }
};

// Calls visit(number, inode) for each entry whose name is a number. Returns false if the folder cannot be read.
template <typename Visit>
bool for_each_numbered(const std::string& folder, Visit visit) {
  const std::unique_ptr<DIR, CloseDirectory> directory(::opendir(folder.c_str()));
  if (!directory) return false;
  while (const dirent* entry = ::readdir(directory.get())) {
    if (const auto number = parse_integer<int>(entry->d_name)) visit(*number, entry->d_ino);
  }
  return true;
}

std::string read_link(const std::string& path) {
  std::array<char, 256> target;
  const ssize_t size = ::readlink(path.c_str(), target.data(), target.size());
  return {target.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

}  // namespace

std::optional<ProcessStat> parse_stat(std::string_view text) {
  // The name may itself hold parentheses, blanks and newlines.
  const std::size_t open = text.find('(');
  const std::size_t close = text.rfind(')');
  if (close == std::string_view::npos || open > close) return std::nullopt;
  const auto fields = split(text.substr(close + 1));
  // Numbered as in proc(5).
  const auto field = [&](std::size_t number) { return number - 3 < fields.size() ? fields[number - 3] : ""; };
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
      .exit_status = parse_integer<int>(field(52)).value_or(0),
  };
}

std::string ProcFs::path(int pid, std::string_view file) const {
  return fmt::format("{}/proc/{}/{}", root_, pid, file);
}

std::optional<std::string> ProcFs::read(int pid, std::string_view file) const { return try_read_file(path(pid, file)); }

std::vector<ProcessEntry> ProcFs::processes() const {
  std::vector<ProcessEntry> entries;
  for_each_numbered(root_ + "/proc", [&](int pid, std::uint64_t inode) { entries.push_back({pid, inode}); });
  return entries;
}

std::optional<ProcessStat> ProcFs::stat(int pid) const { return parse_stat(read(pid, "stat").value_or("")); }

std::optional<ProcessStatus> ProcFs::status(int pid) const {
  const std::string text = read(pid, "status").value_or("");
  const auto uid = find_integer(text, "Uid:");
  if (!uid) return std::nullopt;
  return ProcessStatus{
      .uid = static_cast<unsigned>(*uid),
      .cpus = parse_cpu_list(find_field(text, "Cpus_allowed_list:").value_or("")),
      .anonymous_bytes = find_kilobytes_as_bytes(text, "RssAnon:"),
      .pending_signals = parse_integer<std::uint64_t>(find_field(text, "ShdPnd:").value_or(""), 16).value_or(0),
  };
}

std::vector<std::string> ProcFs::command(int pid) const {
  constexpr std::size_t kMaxCommandBytes = 4096;
  const std::string text = try_read_file(path(pid, "cmdline"), kMaxCommandBytes).value_or("");
  const auto words = split(text, std::string_view("\0", 1));
  return {words.begin(), words.end()};
}

std::optional<ProcessIo> ProcFs::io(int pid) const {
  const std::string text = read(pid, "io").value_or("");
  const auto read_bytes = find_integer(text, "rchar:");
  if (!read_bytes) return std::nullopt;
  return ProcessIo{*read_bytes, find_integer(text, "read_bytes:").value_or(0),
                   find_integer(text, "write_bytes:").value_or(0)};
}

std::optional<ProcessMemory> ProcFs::memory(int pid) const {
  const std::string text = read(pid, "smaps_rollup").value_or("");
  const auto proportional = find_kilobytes_as_bytes(text, "Pss:");
  const auto dirty = find_kilobytes_as_bytes(text, "Private_Dirty:");
  if (!proportional || !dirty) return std::nullopt;
  return ProcessMemory{*proportional, *dirty};
}

std::optional<std::vector<std::string>> ProcFs::mapped_libraries(int pid) const {
  const auto text = read(pid, "maps");
  if (!text) return std::nullopt;
  std::vector<std::string> libraries;
  for (const std::string_view line : split(*text, "\n")) {
    const std::size_t slash = line.find('/');
    if (slash == std::string_view::npos || line.find(".so", slash) == std::string_view::npos) continue;
    if (libraries.empty() || libraries.back() != line.substr(slash)) libraries.emplace_back(line.substr(slash));
  }
  std::ranges::sort(libraries);
  libraries.erase(std::unique(libraries.begin(), libraries.end()), libraries.end());
  return libraries;
}

std::optional<int> ProcFs::open_file_count(int pid) const {
  int count = 0;
  if (!for_each_numbered(path(pid, "fd"), [&](int, std::uint64_t) { ++count; })) return std::nullopt;
  return count;
}

std::optional<std::int64_t> ProcFs::open_file_limit(int pid) const {
  return find_integer(read(pid, "limits").value_or(""), "Max open files");
}

std::optional<bool> ProcFs::has_gpu_open(int pid) const {
  if (::access((root_ + "/dev/nvidiactl").c_str(), F_OK) != 0) return std::nullopt;
  bool found = false;
  const bool readable = for_each_numbered(path(pid, "fd"), [&](int fd, std::uint64_t) {
    found = found || read_link(path(pid, fmt::format("fd/{}", fd))).starts_with("/dev/nvidia");
  });
  return readable ? std::optional(found) : std::nullopt;
}

std::optional<Capacity> ProcFs::shared_memory(int pid) const {
  struct statvfs status{};
  if (::statvfs(path(pid, "root/dev/shm").c_str(), &status) != 0 || status.f_blocks == 0) return std::nullopt;
  return Capacity{static_cast<std::int64_t>(status.f_blocks * status.f_frsize),
                  static_cast<std::int64_t>(status.f_bavail * status.f_frsize)};
}

std::vector<int> ProcFs::threads(int pid) const {
  std::vector<int> ids;
  for_each_numbered(path(pid, "task"), [&](int id, std::uint64_t) { ids.push_back(id); });
  return ids;
}

std::string ProcFs::thread_name(int pid, int thread) const {
  std::string name = read(pid, fmt::format("task/{}/comm", thread)).value_or("");
  if (name.ends_with('\n')) name.pop_back();
  return name;
}

std::optional<SchedulerStat> ProcFs::scheduler(int pid, int thread) const {
  const std::string text = read(pid, fmt::format("task/{}/schedstat", thread)).value_or("");
  const auto fields = split(text);
  // A kernel that keeps no such statistics prints zeros.
  if (fields.size() < 3 || fields[2] == "0") return std::nullopt;
  return SchedulerStat{to_seconds(parse_integer(fields[0]).value_or(0)),
                       to_seconds(parse_integer(fields[1]).value_or(0)), parse_integer(fields[2]).value_or(0)};
}

std::string ProcFs::wait_channel(int pid) const {
  const std::string name = read(pid, "wchan").value_or("");
  return name == "0" ? "" : name;
}

std::vector<CpuTime> ProcFs::cpu_times() const {
  const std::string text = try_read_file(root_ + "/proc/stat").value_or("");
  std::vector<CpuTime> times;
  for (const std::string_view line : split(text, "\n")) {
    if (!line.starts_with("cpu")) break;
    // cpuN user nice system idle iowait irq softirq steal
    const auto fields = split(line);
    const auto cpu = parse_integer<int>(line.substr(3));
    if (!cpu || fields.size() < 9) continue;
    CpuTime& time = times.emplace_back(CpuTime{.cpu = *cpu});
    for (const int index : {1, 2, 3, 6, 7, 8}) time.busy_seconds += ticks_to_seconds(fields[index]);
    for (const int index : {4, 5}) time.idle_seconds += ticks_to_seconds(fields[index]);
  }
  return times;
}

std::optional<Capacity> ProcFs::machine_memory() const {
  const std::string text = try_read_file(root_ + "/proc/meminfo").value_or("");
  const auto total = find_kilobytes_as_bytes(text, "MemTotal:");
  const auto available = find_kilobytes_as_bytes(text, "MemAvailable:");
  if (!total || !available) return std::nullopt;
  return Capacity{*total, *available};
}

std::optional<double> ProcFs::uptime_seconds() const {
  const std::string text = try_read_file(root_ + "/proc/uptime").value_or("");
  const auto parts = split(text, ". ");
  const auto whole = parts.size() < 2 ? std::nullopt : parse_integer(parts[0]);
  if (!whole) return std::nullopt;
  return static_cast<double>(*whole) + parse_integer<int>(parts[1]).value_or(0) / 100.0;
}

bool ProcFs::hides_processes() const {
  const std::string mounts = try_read_file(root_ + "/proc/self/mountinfo").value_or("");
  return mounts.find("hidepid=") != std::string::npos && !stat(1);
}

bool ProcFs::in_pid_namespace() const {
  // The kernel gives its first namespace a fixed number.
  const std::string name = read_link(root_ + "/proc/self/ns/pid");
  return !name.empty() && name != "pid:[4026531836]";
}

}  // namespace stoker::host
