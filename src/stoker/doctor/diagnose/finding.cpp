#include "stoker/doctor/diagnose/finding.h"

#include <array>

namespace stoker::diagnose {

std::string_view id_of(Cause cause) {
  constexpr std::array kIds{
      "healthy",        "unknown",      "too-few-workers",   "too-many-workers", "slow-preprocessing", "slow-storage",
      "slow-collate",   "slow-pinning", "slow-sampler",      "too-few-shards",   "cpu-limited",        "cpu-contended",
      "worker-restart", "host-work",    "unpinned-copy",     "small-batch",      "memory-growth",      "shm-exhausted",
      "fd-exhausted",   "idle-holder",  "orphan-holder",     "preallocated",     "stray-context",      "gpu-shared",
      "gpu-throttled",  "slow-link",    "jit-compile",       "cpu-only",         "slow-start",         "hang",
      "worker-died",    "straggler",    "gpu-out-of-memory",
  };
  static_assert(kIds.size() == kCauseCount);
  return kIds.at(static_cast<std::size_t>(cause));
}

Finding& Finding::note(std::string key, std::optional<double> value) {
  if (value) evidence.push_back({std::move(key), *value});
  return *this;
}

Finding& Finding::note(std::string key, const std::string& text) {
  if (!text.empty()) evidence.push_back({std::move(key), text});
  return *this;
}

}  // namespace stoker::diagnose
