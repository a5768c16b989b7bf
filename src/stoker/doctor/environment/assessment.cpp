#include "stoker/doctor/environment/assessment.h"

#include <algorithm>
#include <utility>

namespace stoker::environment {
namespace {

using binaries::Judgement;
using binaries::Reason;
using binaries::Status;

// Docker gives 64 MiB. One float batch of 256 ImageNet images is 150 MB, and each worker keeps two there.
constexpr std::uint64_t kSmallShmBytes = std::uint64_t{1} << 30;

// One for each kind of GPU, or a single one if there is none.
std::vector<Judgement> judge_on_each(const binaries::Library& library, const Machine& machine) {
  if (machine.gpus.empty()) return {binaries::judge(library, std::nullopt)};
  std::vector<Judgement> judgements;
  judgements.reserve(machine.gpus.size());
  for (const GpuKind& gpu : machine.gpus) judgements.push_back(binaries::judge(library, machine.target(gpu)));
  return judgements;
}

// A build's own runtime is linked in or loaded by name, and a library may show no sign of it.
void inherit_cuda_major(binaries::Library& library, const std::vector<Framework>& frameworks) {
  for (const Framework& framework : frameworks) {
    if (library.path.starts_with(framework.path + "/")) {
      library.cuda_major = std::max(library.cuda_major, framework.cuda_major());
    }
  }
}

void judge_libraries(Assessment& result) {
  auto installed = std::exchange(result.installation.libraries, {});
  // With nothing else in view, an optional library is what the user is asking about.
  const bool all_optional = std::ranges::all_of(installed, &InstalledLibrary::is_optional);
  std::vector<std::optional<Status>> worst(result.machine.gpus.size());
  for (auto& [library, is_optional] : installed) {
    inherit_cuda_major(library, result.installation.frameworks);
    const auto judgements = judge_on_each(library, result.machine);
    const auto worst_one = std::ranges::max_element(judgements, {}, &Judgement::status);
    JudgedLibrary judged{std::move(library), *worst_one, static_cast<std::size_t>(worst_one - judgements.begin())};
    if (is_optional && !all_optional && worst_one->status() != Status::kNative &&
        worst_one->reason != Reason::kNoTarget) {
      result.optional_libraries.push_back(std::move(judged));
      continue;
    }
    for (std::size_t gpu = 0; gpu < worst.size() && worst_one->reason != Reason::kHostOnly; ++gpu) {
      worst[gpu] = std::max(worst[gpu].value_or(Status::kNative), judgements[gpu].status());
    }
    if (worst_one->status() == Status::kJit) result.ptx_bytes += worst_one->ptx_bytes;
    result.libraries.push_back(std::move(judged));
  }

  std::ranges::stable_sort(result.libraries, std::greater(), [](const JudgedLibrary& judged) {
    return std::pair(judged.judgement.status(), judged.library.containers.size());
  });
  for (const auto& status : worst) result.status_by_gpu.push_back(status.value_or(Status::kUnknown));
  if (!worst.empty()) result.status = std::ranges::max(result.status_by_gpu);
}

std::vector<Problem> find_problems(const Assessment& result) {
  const Machine& machine = result.machine;
  const Installation& installation = result.installation;
  const auto lacks_cuda = [](const Framework& framework) { return framework.backend != Backend::kCuda; };
  const auto outruns_driver = [&](const GpuKind& gpu) {
    return !binaries::suitable_builds(gpu.capability, binaries::parse_version(machine.driver));
  };
  const gpu::VisibleDevices& visible = machine.visible_devices;
  const bool hides_all = machine.visible_devices_setting && visible.indexes.empty() && !visible.names_mig_instance;
  const JitCache& cache = machine.cache;

  std::vector<Problem> problems;
  const auto add_if = [&](bool condition, Problem problem) {
    if (condition) problems.push_back(problem);
  };
  add_if(machine.fault.has_value(), Problem::kDriverFault);
  add_if(std::ranges::any_of(machine.gpus, outruns_driver), Problem::kDriverTooOldForGpu);
  add_if(machine.compat_is_unsupported, Problem::kCompatUnsupported);
  add_if(!machine.gpus.empty() && std::ranges::any_of(installation.frameworks, lacks_cuda), Problem::kCpuOnlyBuild);
  add_if(hides_all, Problem::kNoVisibleDevices);
  add_if(machine.visible_devices_setting && !hides_all && !visible.bad_entry.empty(), Problem::kBadVisibleDevices);
  add_if(!installation.missing.empty(), Problem::kMissingLibrary);
  add_if(!installation.clashes.empty(), Problem::kShadowedLibrary);
  add_if(machine.force_ptx, Problem::kPtxForced);
  add_if(cache.is_disabled, Problem::kCacheDisabled);
  add_if(!cache.is_disabled && !cache.is_writable, Problem::kCacheUnwritable);
  add_if(result.ptx_bytes > cache.limit_bytes, Problem::kCacheTooSmall);
  add_if(machine.shm_bytes && *machine.shm_bytes < kSmallShmBytes, Problem::kSmallShm);
  return problems;
}

}  // namespace

bool Assessment::passes() const {
  if (machine.gpus.empty()) return !machine.fault;
  return status == Status::kNative && !is_cpu_only;
}

Assessment assess(Installation installation, Machine machine) {
  Assessment result{.installation = std::move(installation), .machine = std::move(machine)};
  const auto& frameworks = result.installation.frameworks;
  result.is_cpu_only = !frameworks.empty() && std::ranges::count(frameworks, Backend::kCuda, &Framework::backend) == 0;
  judge_libraries(result);
  result.problems = find_problems(result);
  return result;
}

}  // namespace stoker::environment
