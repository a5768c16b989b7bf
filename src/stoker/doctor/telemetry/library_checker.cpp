#include "stoker/doctor/telemetry/library_checker.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "stoker/doctor/binaries/compatibility.h"

namespace stoker::telemetry {
namespace {

constexpr std::size_t kMaxVerdicts = 20000;
constexpr std::size_t kMaxUnfitLibraries = 32;

std::set<int> capabilities_for(int pid, const gpu::Snapshot& gpu) {
  std::set<int> own;
  std::set<int> all;
  for (const gpu::Card& card : gpu.cards) {
    if (!card.compute_capability) continue;
    all.insert(*card.compute_capability);
    if (card.processes && std::ranges::count(*card.processes, pid, &gpu::Process::pid) > 0)
      own.insert(*card.compute_capability);
  }
  return own.empty() ? all : own;
}

std::optional<UnfitLibrary> judge_file(const std::string& root, const std::string& path,
                                       const binaries::Target& target) {
  const binaries::Judgement judgement = binaries::judge(binaries::read_library(root + path), target);
  if (judgement.status() < binaries::Status::kJit) return std::nullopt;
  UnfitLibrary unfit{.path = path,
                     .capability = target.capability,
                     .compiled = judgement.status() == binaries::Status::kJit,
                     .ptx_bytes = judgement.ptx_bytes};
  if (const auto builds = binaries::suitable_builds(target.capability, target.driver)) {
    unfit.suitable_cuda = fmt::format("{}-{}", to_string(builds->oldest), to_string(builds->newest));
  }
  return unfit;
}

}  // namespace

std::vector<UnfitLibrary> LibraryChecker::check(const host::ProcFs& proc, const ProcessSample& process,
                                                const gpu::Snapshot& gpu) {
  const std::set<int> capabilities = capabilities_for(process.pid, gpu);
  if (capabilities.empty()) return {};
  if (verdicts_.size() > kMaxVerdicts) verdicts_.clear();
  // The process may be in a container.
  const std::string root = proc.path(process.pid, "root");
  std::vector<UnfitLibrary> unfit;
  for (const std::string& path : proc.mapped_libraries(process.pid).value_or(std::vector<std::string>())) {
    if (binaries::is_optional_library(path)) continue;
    std::optional<UnfitLibrary> verdict;
    for (const int capability : capabilities) {
      const std::pair key(process.container + path, capability);
      if (!verdicts_.contains(key))
        verdicts_[key] = judge_file(root, path, {capability, binaries::parse_version(gpu.driver_version)});
      verdict = verdicts_[key];
      if (!verdict) break;
    }
    if (verdict && unfit.size() < kMaxUnfitLibraries) unfit.push_back(*verdict);
  }
  return unfit;
}

}  // namespace stoker::telemetry
