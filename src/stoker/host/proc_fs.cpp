#include "stoker/host/proc_fs.h"

#include <dirent.h>
#include <fmt/format.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

#include "stoker/base/file.h"
#include "stoker/base/shortage.h"
#include "stoker/host/fields.h"
#include "stoker/host/usable_cores.h"

namespace stoker::host {
namespace {

struct CloseDirectory {
  void operator()(DIR* directory) const { ::closedir(directory); }
};

std::string read_link(const std::string& path) {
  std::array<char, 256> target;
  const ssize_t size = ::readlink(path.c_str(), target.data(), target.size());
  return {target.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

}  // namespace

ProcFs ProcFs::strict() const {
  ProcFs copy = *this;
  copy.is_strict_ = true;
  return copy;
}

void ProcFs::note_failure(int error_number) const {
  if (is_strict_) throw_if_shortage(error_number);
}

std::optional<std::string> ProcFs::read_file(const std::string& path, std::size_t max_bytes) const {
  auto text = try_read_file(path, max_bytes);
  if (!text) note_failure(errno);
  return text;
}

bool ProcFs::for_each_numbered(const std::string& folder, const std::function<void(int, std::uint64_t)>& visit) const {
  const std::unique_ptr<DIR, CloseDirectory> directory(::opendir(folder.c_str()));
  if (!directory) {
    note_failure(errno);
    return false;
  }
  while (const dirent* entry = ::readdir(directory.get())) {
    if (const auto number = parse_integer<int>(entry->d_name)) visit(*number, entry->d_ino);
  }
  return true;
}

std::string ProcFs::path(int pid, std::string_view file) const {
  return fmt::format("{}/proc/{}/{}", root_, pid, file);
}

std::optional<std::string> ProcFs::read(int pid, std::string_view file) const { return read_file(path(pid, file)); }

std::vector<ProcessEntry> ProcFs::processes() const {
  std::vector<ProcessEntry> entries;
  for_each_numbered(root_ + "/proc", [&](int pid, std::uint64_t inode) { entries.push_back({pid, inode}); });
  if (!std::ranges::is_sorted(entries, {}, &ProcessEntry::pid)) std::ranges::sort(entries, {}, &ProcessEntry::pid);
  return entries;
}

std::optional<ProcessStat> ProcFs::stat(int pid) const { return parse_stat(read(pid, "stat").value_or("")); }

std::optional<ProcessStatus> ProcFs::status(int pid) const {
  auto status = parse_status(read(pid, "status").value_or(""));
  // gVisor's /proc has no mask.
  if (status && status->cpus.empty() && root_.empty()) status->cpus = allowed_cpus(pid);
  return status;
}

std::optional<ProcessMemory> ProcFs::memory(int pid) const {
  return parse_smaps_rollup(read(pid, "smaps_rollup").value_or(""));
}

std::optional<std::vector<std::string>> ProcFs::mapped_libraries(int pid) const {
  const auto text = read(pid, "maps");
  return text ? std::optional(parse_mapped_libraries(*text)) : std::nullopt;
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
  const auto exists = [&](const char* device) { return ::access((root_ + device).c_str(), F_OK) == 0; };
  // Under WSL2, every card is behind /dev/dxg.
  const char* const devices = exists("/dev/nvidiactl") ? "/dev/nvidia" : exists("/dev/dxg") ? "/dev/dxg" : nullptr;
  if (devices == nullptr) return std::nullopt;
  bool found = false;
  const bool readable = for_each_numbered(path(pid, "fd"), [&](int fd, std::uint64_t) {
    found = found || read_link(path(pid, fmt::format("fd/{}", fd))).starts_with(devices);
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
  return parse_schedstat(read(pid, fmt::format("task/{}/schedstat", thread)).value_or(""));
}

std::vector<CpuTime> ProcFs::cpu_times() const { return parse_cpu_times(read_file(root_ + "/proc/stat").value_or("")); }

std::optional<Capacity> ProcFs::machine_memory() const {
  return parse_meminfo(read_file(root_ + "/proc/meminfo").value_or(""));
}

std::optional<double> ProcFs::uptime_seconds() const {
  return parse_uptime(read_file(root_ + "/proc/uptime").value_or(""));
}

bool ProcFs::hides_processes() const {
  const std::string mounts = read_file(root_ + "/proc/self/mountinfo").value_or("");
  return mounts.find("hidepid=") != std::string::npos && !stat(1);
}

bool ProcFs::in_pid_namespace() const {
  // The kernel gives its first namespace a fixed number.
  const std::string name = read_link(root_ + "/proc/self/ns/pid");
  return !name.empty() && name != "pid:[4026531836]";
}

}  // namespace stoker::host
