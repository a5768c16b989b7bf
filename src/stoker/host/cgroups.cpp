#include "stoker/host/cgroups.h"

#include <algorithm>
#include <utility>

#include "stoker/host/fields.h"

namespace stoker::host {
namespace {

bool lists(std::string_view comma_separated, std::string_view name) {
  const auto names = split(comma_separated, ",");
  return std::ranges::find(names, name) != names.end();
}

// The process's cgroup for a version 1 controller or, if `controller` is empty, in the unified hierarchy.
std::optional<std::string_view> cgroup_of(std::string_view membership, std::string_view controller) {
  for (const std::string_view line : split(membership, "\n")) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string_view::npos) continue;
    const std::string_view controllers = line.substr(first + 1, second - first - 1);
    if (controller.empty() ? controllers.empty() : lists(controllers, controller)) return line.substr(second + 1);
  }
  return std::nullopt;
}

}  // namespace

std::string Cgroups::read(const std::string& folder, const char* file) const {
  return proc_.read_file(folder + '/' + file).value_or("");
}

std::optional<double> Cgroups::quota_cores(const std::string& folder, bool unified) const {
  const std::string text =
      unified ? read(folder, "cpu.max") : read(folder, "cpu.cfs_quota_us") + ' ' + read(folder, "cpu.cfs_period_us");
  const auto fields = split(text);
  if (fields.size() != 2) return std::nullopt;
  const std::int64_t quota = parse_integer(fields[0]).value_or(0);  // No quota is "max" or -1.
  const std::int64_t period = parse_integer(fields[1]).value_or(0);
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<double>(quota) / static_cast<double>(period);
}

Cgroups::Cgroups(ProcFs proc) : proc_(std::move(proc)) {
  const std::string& root = proc_.root();
  const std::string text = proc_.read_file(root + "/proc/self/mountinfo").value_or("");
  for (const std::string_view line : split(text, "\n")) {
    // id parent device root folder options [tags...] - type source options
    const auto fields = split(line, " ");
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 6 || fields.end() - dash < 4 || !dash[1].starts_with("cgroup")) continue;
    mounts_.push_back({.folder = root + std::string(fields[4]),
                       .cgroup = std::string(fields[3] == "/" ? "" : fields[3]),
                       .controllers = std::string(dash[1] == "cgroup2" ? "" : dash[3])});
  }
}

Cgroups::Lineage Cgroups::find(std::string_view membership, std::string_view controller) const {
  // A hybrid host has a unified hierarchy too, but without the controllers that version 1 holds.
  auto cgroup = cgroup_of(membership, controller);
  Lineage lineage{.unified = !cgroup};
  if (lineage.unified) cgroup = cgroup_of(membership, "");
  if (!cgroup || cgroup->starts_with("/..")) return lineage;
  for (const Mount& mount : mounts_) {
    if (lineage.unified ? !mount.controllers.empty() : !lists(mount.controllers, controller)) continue;
    if (!cgroup->starts_with(mount.cgroup)) continue;
    lineage.folders = {mount.folder};
    for (const std::string_view name : split(cgroup->substr(mount.cgroup.size()), "/")) {
      lineage.folders.push_back(lineage.folders.back() + '/' + std::string(name));
    }
    std::ranges::reverse(lineage.folders);
    break;
  }
  return lineage;
}

std::optional<CpuQuota> Cgroups::cpu_quota(std::string_view membership) const {
  const Lineage lineage = find(membership, "cpu");
  std::optional<CpuQuota> tightest;
  for (const std::string& folder : lineage.folders) {
    const auto cores = quota_cores(folder, lineage.unified);
    if (!cores || (tightest && tightest->cores <= *cores)) continue;
    const std::string counters = read(folder, "cpu.stat");
    tightest = CpuQuota{*cores, find_integer(counters, "nr_periods").value_or(0),
                        find_integer(counters, "nr_throttled").value_or(0)};
  }
  return tightest;
}

std::optional<MemoryLimit> Cgroups::memory_limit(std::string_view membership) const {
  constexpr std::int64_t kUnlimitedBytes = std::int64_t{1} << 60;  // Version 1 writes "none" as almost 2^63.
  const auto bounded = [&](std::optional<std::int64_t> bytes) {
    return std::clamp<std::int64_t>(bytes.value_or(0), 0, kUnlimitedBytes);
  };
  const auto [unified, folders] = find(membership, "memory");
  std::optional<MemoryLimit> tightest;
  for (const std::string& folder : folders) {
    // Past memory.high a job is not killed, but stalls. In version 1, the outermost cgroup that is in sight gives the
    // limit of those above it.
    const bool asks_for_ancestors = !unified && &folder == &folders.back();
    std::string counters = asks_for_ancestors ? read(folder, "memory.stat") : "";
    std::int64_t limit = kUnlimitedBytes;
    for (const auto bytes :
         {parse_integer(read(folder, unified ? "memory.max" : "memory.limit_in_bytes")),
          unified ? parse_integer(read(folder, "memory.high")) : find_integer(counters, "hierarchical_memory_limit")}) {
      if (bytes > 0) limit = std::min(limit, *bytes);
    }
    if (limit == kUnlimitedBytes) continue;
    if (!asks_for_ancestors) counters = read(folder, "memory.stat");
    const std::int64_t used =
        bounded(parse_integer(read(folder, unified ? "memory.current" : "memory.usage_in_bytes")));
    const std::int64_t cache = bounded(find_integer(counters, unified ? "active_file" : "total_active_file")) +
                               bounded(find_integer(counters, unified ? "inactive_file" : "total_inactive_file"));
    const std::int64_t available = std::clamp<std::int64_t>(limit - used + cache, 0, limit);
    if (!tightest || available < tightest->available_bytes) tightest = MemoryLimit{limit, available};
  }
  return tightest;
}

std::optional<std::int64_t> Cgroups::oom_kills(std::string_view membership) const {
  const auto [unified, folders] = find(membership, "memory");
  if (folders.empty()) return std::nullopt;
  return find_integer(read(folders.front(), unified ? "memory.events" : "memory.oom_control"), "oom_kill");
}

std::string container_id(std::string_view membership) {
  for (const std::string_view word : split(membership, "/-.:\n")) {
    if (word.size() == 64 && word.find_first_not_of("0123456789abcdef") == std::string_view::npos) {
      return std::string(word.substr(0, 12));
    }
  }
  return "";
}

std::string slurm_job_id(std::string_view membership) {
  const std::size_t slurm = membership.find("slurm");
  if (slurm == std::string_view::npos) return "";
  for (const std::string_view name : split(membership.substr(slurm), "/\n")) {
    if (const auto id = name.starts_with("job_") ? parse_integer(name.substr(4)) : std::nullopt) {
      return std::to_string(*id);
    }
    // From 26.05 on, the name is the job's SLUID: "s" and 13 digits of base 32.
    if (name.size() == 14 && name.front() == 's' &&
        name.find_first_not_of("0123456789ABCDEFGHJKMNPQRSTVWXYZ", 1) == std::string_view::npos) {
      return std::string(name);
    }
  }
  return "";
}

}  // namespace stoker::host
