#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/host/proc_fs.h"

namespace stoker::host {

// The tightest CPU quota among a cgroup and its ancestors, with the counters of the cgroup that sets it.
struct CpuQuota {
  double cores = 0;
  std::int64_t periods = 0;
  std::int64_t throttled_periods = 0;
};

// The memory limit, among a cgroup and its ancestors, that has the least room left.
struct MemoryLimit {
  std::int64_t limit_bytes = 0;
  std::int64_t available_bytes = 0;  // Counts the page cache, which can be reclaimed.
};

// Reads cgroups of version 1, version 2 or both. `membership` is always the text of /proc/PID/cgroup.
class Cgroups {
 public:
  // Files are read through `proc`, under its root.
  explicit Cgroups(ProcFs proc = ProcFs());

  std::optional<CpuQuota> cpu_quota(std::string_view membership) const;
  std::optional<MemoryLimit> memory_limit(std::string_view membership) const;
  std::optional<std::int64_t> oom_kills(std::string_view membership) const;

 private:
  struct Mount {
    std::string folder;
    std::string cgroup;       // The one that the folder shows.
    std::string controllers;  // Comma-separated; empty for version 2.
  };
  struct Lineage {
    bool unified = false;
    std::vector<std::string> folders;  // The cgroup's own, then each visible ancestor's.
  };

  Lineage find(std::string_view membership, std::string_view controller) const;
  std::string read(const std::string& folder, const char* file) const;
  std::optional<double> quota_cores(const std::string& folder, bool unified) const;

  ProcFs proc_;
  std::vector<Mount> mounts_;
};

// The first twelve digits of a Docker, Podman or Kubernetes container's id, or nothing.
std::string container_id(std::string_view membership);

std::string slurm_job_id(std::string_view membership);

}  // namespace stoker::host
