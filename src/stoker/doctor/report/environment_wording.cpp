#include "stoker/doctor/report/environment_wording.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "stoker/base/text.h"
#include "stoker/doctor/report/gpu_gaps.h"

namespace stoker::report {
namespace {

using binaries::Reason;
using binaries::Status;
using environment::Assessment;
using environment::JudgedLibrary;
using environment::Machine;
using environment::Problem;

constexpr std::string_view kRaiseCache = "export CUDA_CACHE_MAXSIZE=4294967296";

std::string count_libraries(const Assessment& assessment, Status status) {
  const auto has_status = [&](const JudgedLibrary& judged) { return judged.judgement.status() == status; };
  const auto count = std::ranges::count_if(assessment.libraries, has_status);
  return fmt::format("{} {}", count, count == 1 ? "library" : "libraries");
}

// The kinds of GPU on which the verdict is what it is.
std::string worst_gpus(const Assessment& assessment) {
  std::set<binaries::Architecture> gpus;
  for (std::size_t i = 0; i < assessment.machine.gpus.size(); ++i) {
    if (assessment.status_by_gpu[i] == assessment.status) gpus.insert({assessment.machine.gpus[i].capability});
  }
  return fmt::format("{}", fmt::join(names_of(gpus, "sm_"), " and "));
}

bool any_library(const Assessment& assessment, std::initializer_list<Reason> reasons) {
  return std::ranges::any_of(assessment.libraries, [&](const JudgedLibrary& judged) {
    return std::ranges::count(reasons, judged.judgement.reason) > 0;
  });
}

std::string driver_needed(const binaries::Judgement& judgement) {
  return judgement.driver_needed ? fmt::format("driver {} or later", judgement.driver_needed->major) : "a newer driver";
}

std::string describe(const binaries::CudaRange& range) {
  if (range.open_ended) return fmt::format("CUDA {} to {}.x", to_string(range.oldest), range.newest.major);
  if (range.oldest == range.newest) return "CUDA " + to_string(range.oldest);
  return fmt::format("CUDA {} to {}", to_string(range.oldest), to_string(range.newest));
}

std::string advise_build(const Machine& machine, const std::string& what) {
  const auto range = suitable_builds(machine);
  if (!range) return "No CUDA release suits both the driver and every card: upgrade the driver first.";
  std::set<binaries::Architecture> gpus;
  for (const environment::GpuKind& gpu : machine.gpus) gpus.insert({gpu.capability});
  std::string advice = fmt::format("Install {} for {} with machine code for {}", what, describe(*range),
                                   fmt::join(names_of(gpus, "sm_"), " and "));
  if (gpus.begin()->number < 75 && range->newest.major == 12) advice += ", and a cuDNN before 9.11";
  advice += '.';
  const auto driver = binaries::parse_version(machine.driver);
  const auto release = driver ? binaries::release_of_driver(*driver) : std::nullopt;
  if (release && release->cuda < range->newest) {
    advice += fmt::format(" Driver {} says CUDA {}, but runs the machine code of every {}.x build.", machine.driver,
                          to_string(release->cuda), release->cuda.major);
  }
  return advice;
}

// "a build of PyTorch", where the libraries at fault can only be that framework's.
std::string build_to_replace(const Assessment& assessment) {
  std::vector<std::string> titles;
  for (const auto& framework : assessment.installation.frameworks) {
    if (framework.backend == environment::Backend::kCuda) titles.push_back(framework.title);
  }
  return titles.size() == 1 ? "a build of " + titles.front() : "builds";
}

void add_installation_problems(std::vector<WordedProblem>& all, Problem problem, const Assessment& assessment) {
  const environment::Installation& installation = assessment.installation;
  if (problem == Problem::kCpuOnlyBuild) {
    for (const environment::Framework& framework : installation.frameworks) {
      if (framework.backend == environment::Backend::kCuda) continue;
      all.push_back(
          {"cpu-only-build",
           fmt::format("{} {} is built without CUDA, and will not use the GPU.", framework.title, framework.version),
           advise_build(assessment.machine, "a build of " + framework.title)});
    }
  } else if (problem == Problem::kMissingLibrary) {
    for (const auto& [title, name] : installation.missing) {
      all.push_back({"missing-library",
                     fmt::format("{} needs {}, which is not in the environment or on the library path.", title, name),
                     "Install it, or add its folder to LD_LIBRARY_PATH."});
    }
  } else {
    for (const environment::Clash& clash : installation.clashes) {
      all.push_back(
          {"shadowed-library", fmt::format("There are two of {}: {} and {}.", clash.name, clash.first, clash.second),
           clash.is_overwritten
               ? "They overwrite each other's files. Uninstall both, then install the one for your framework's CUDA."
               : "A job may load either, or parts of both. Take the second one's folder out of LD_LIBRARY_PATH."});
    }
  }
}

WordedProblem word_old_driver(const Machine& machine) {
  const auto newest = std::ranges::max(machine.gpus, {}, &environment::GpuKind::capability);
  return {"driver-too-old-for-gpu", fmt::format("Driver {} is older than {}.", machine.driver, newest.name),
          fmt::format("Install driver {} or later.", binaries::first_release_for(newest.capability).driver_branch)};
}

std::optional<WordedProblem> word_machine_problem(Problem problem, const Assessment& assessment) {
  const Machine& machine = assessment.machine;
  const std::string visible =
      fmt::format("CUDA_VISIBLE_DEVICES is \"{}\"", machine.visible_devices_setting.value_or(""));
  switch (problem) {
    case Problem::kDriverFault:
      return {{"driver-fault", fmt::format("The cards cannot be read: {}.", explain_driver(*machine.fault)),
               "CUDA will fail in the same way. Show this line to the machine's administrator."}};
    case Problem::kDriverTooOldForGpu:
      return word_old_driver(machine);
    case Problem::kCompatUnsupported:
      return {{"compat-unsupported",
               fmt::format("{} is newer than the driver, which GeForce cards do not allow (CUDA error 804).",
                           machine.compat_library),
               "Take its folder out of LD_LIBRARY_PATH."}};
    case Problem::kNoVisibleDevices:
      return {{"no-visible-devices", visible + ", which hides every card.", "Unset it, or name a card that exists.",
               "unset CUDA_VISIBLE_DEVICES"}};
    case Problem::kBadVisibleDevices:
      return {{"bad-visible-devices",
               fmt::format("{}, and \"{}\" names no card, so CUDA ignores the rest.", visible,
                           machine.visible_devices.bad_entry),
               "Name only cards that `stoker top` shows."}};
    case Problem::kPtxForced:
      return {{"ptx-forced", "CUDA_FORCE_PTX_JIT makes the driver ignore all machine code.",
               "Unset it: it is only for testing PTX.", "unset CUDA_FORCE_PTX_JIT CUDA_FORCE_JIT"}};
    case Problem::kCacheDisabled:
      return {{"jit-cache-disabled", "The driver's JIT cache is off, so any PTX is compiled again at every start.",
               "Turn it on.", "unset CUDA_CACHE_DISABLE"}};
    case Problem::kCacheUnwritable:
      return {{"jit-cache-unwritable",
               fmt::format("The driver cannot write its JIT cache in {}, so any PTX is compiled again at every start.",
                           machine.cache.path),
               "Set CUDA_CACHE_PATH to a folder that you can write and that lasts."}};
    case Problem::kCacheTooSmall:
      return {{"jit-cache-too-small",
               fmt::format("The driver's JIT cache holds {}, too little for what {} of PTX becomes, so it is compiled "
                           "again at every start.",
                           format_bytes(machine.cache.limit_bytes), format_bytes(assessment.ptx_bytes)),
               machine.cache.limit_bytes < environment::kLargestJitCacheBytes
                   ? "Raise it to its largest, 4 GiB."
                   : "It cannot be larger: only another build helps.",
               std::string(machine.cache.limit_bytes < environment::kLargestJitCacheBytes ? kRaiseCache : "")}};
    case Problem::kSmallShm:
      return {{"small-shm",
               fmt::format("/dev/shm holds only {}, and loader workers pass their batches through it.",
                           format_bytes(*machine.shm_bytes)),
               "Start the container with --shm-size=8g or --ipc=host."}};
    default:
      return std::nullopt;
  }
}

}  // namespace

std::vector<std::string> names_of(const std::set<binaries::Architecture>& architectures, const std::string& prefix) {
  std::vector<std::string> names;
  names.reserve(architectures.size());
  for (const binaries::Architecture& architecture : architectures) names.push_back(prefix + architecture.name());
  return names;
}

std::optional<binaries::CudaRange> suitable_builds(const Machine& machine) {
  std::optional<binaries::CudaRange> common;
  for (const environment::GpuKind& gpu : machine.gpus) {
    const auto range = binaries::suitable_builds(gpu.capability, binaries::parse_version(machine.driver));
    if (!range) return std::nullopt;
    const auto so_far = common.value_or(*range);
    common = {std::max(so_far.oldest, range->oldest), std::min(so_far.newest, range->newest),
              so_far.open_ended && range->open_ended};
  }
  return common && common->oldest <= common->newest ? common : std::nullopt;
}

std::string verdict_of(const Assessment& assessment) {
  return std::string(assessment.is_cpu_only ? "cpu-only" : to_string(assessment.status));
}

std::string summary_of(const Assessment& assessment) {
  const Machine& machine = assessment.machine;
  if (assessment.is_cpu_only) return "No framework here is built with CUDA.";
  if (std::ranges::all_of(assessment.libraries,
                          [](const auto& j) { return j.judgement.reason == Reason::kHostOnly; })) {
    return assessment.installation.frameworks.empty() ? "No framework and no library with GPU code was found."
                                                      : "No library with GPU code was found.";
  }
  if (machine.fault) return "The driver does not say which cards there are.";
  if (machine.gpus.empty()) return "There is no GPU to check against. Name one, as in --gpu A100 or --gpu sm_86.";
  const std::string libraries = count_libraries(assessment, assessment.status);
  switch (assessment.status) {
    case Status::kNative:
      return fmt::format("Every library has machine code for {}.", worst_gpus(assessment));
    case Status::kJit:
      return fmt::format("On {}, the driver must compile up to {} of PTX from {}, which can take minutes.",
                         worst_gpus(assessment), format_bytes(assessment.ptx_bytes), libraries);
    case Status::kIncompatible:
      return fmt::format("{} cannot run on {}{}.", libraries, worst_gpus(assessment),
                         machine.driver.empty() ? "" : " with driver " + machine.driver);
    case Status::kUnknown:
      break;
  }
  return "Not every library could be read.";
}

std::string reason_of(const JudgedLibrary& judged, const Machine& machine) {
  const auto& [library, judgement, gpu_index] = judged;
  const std::string gpu = machine.gpus.empty() ? "" : fmt::format("sm_{}", machine.gpus[gpu_index].capability);
  const std::string ptx = format_bytes(judgement.ptx_bytes) + " of PTX";
  const auto sass = names_of(library.sass(), "sm_");
  const std::string has =
      sass.empty() ? "it has no machine code" : fmt::format("its machine code is for {}", fmt::join(sass, " "));
  switch (judgement.reason) {
    case Reason::kMachineCode:
      return "it has machine code for " + gpu;
    case Reason::kOnlyPtx:
      return fmt::format("{} must be compiled for {}: {}", ptx, gpu, has);
    case Reason::kPtxForced:
      return fmt::format("{} must be compiled, because CUDA_FORCE_PTX_JIT is set", ptx);
    case Reason::kNoCode:
      if (judgement.native_containers + judgement.ptx_containers == 0)
        return fmt::format("nothing in it runs on {}: {}", gpu, has);
      return fmt::format("it has code for {2} in only {0} of its {1} modules",
                         judgement.native_containers + judgement.ptx_containers, library.containers.size(), gpu);
    case Reason::kNoPtxToForce:
      return fmt::format("CUDA_FORCE_PTX_JIT is set, and it has no PTX for {}", gpu);
    case Reason::kPtxDisabled:
      return fmt::format("it has only PTX for {}, and CUDA_DISABLE_PTX_JIT is set", gpu);
    case Reason::kDriverTooOldForPtx:
      return fmt::format("it has only PTX for {}, of version {}.{}, which needs {}", gpu, judgement.ptx_isa / 10,
                         judgement.ptx_isa % 10, driver_needed(judgement));
    case Reason::kDriverTooOldForRuntime:
      return fmt::format("it is built with CUDA {}, which needs {}", *library.cuda_major, driver_needed(judgement));
    case Reason::kDriverTooOldForZstd:
      return "its code is compressed with zstd, which needs " + driver_needed(judgement);
    case Reason::kDamaged:
      return library.damage;
    case Reason::kHostOnly:
      return "it holds no GPU code that can be read";
    case Reason::kNoTarget:
      break;
  }
  return "there is no GPU to check against; " + has;
}

std::vector<WordedProblem> fixes_for(const Assessment& assessment) {
  std::vector<WordedProblem> fixes;
  if (assessment.is_cpu_only) return fixes;
  const auto old_driver = {Reason::kDriverTooOldForPtx, Reason::kDriverTooOldForRuntime, Reason::kDriverTooOldForZstd};
  const bool lacks_code = any_library(assessment, {Reason::kOnlyPtx, Reason::kNoCode, Reason::kPtxDisabled});
  if (lacks_code || any_library(assessment, old_driver)) {
    fixes.push_back({.fix = advise_build(assessment.machine, build_to_replace(assessment))});
  }
  if (any_library(assessment, old_driver) && !any_library(assessment, {Reason::kNoCode})) {
    const auto& most = std::ranges::max_element(assessment.libraries, {}, [](const auto& j) {
                         return j.judgement.driver_needed;
                       })->judgement;
    fixes.push_back({.fix = fmt::format("Or keep this build, and install {}.", driver_needed(most))});
  }
  if (assessment.status == Status::kJit && lacks_code) {
    fixes.push_back({.fix =
                         "Until then, let the driver keep what it compiles, so that only the first start is slow. In a "
                         "container, also point CUDA_CACHE_PATH at a volume. Check your results: old kernels were "
                         "never tested on this card.",
                     .command = std::string(kRaiseCache)});
  }
  if (any_library(assessment, {Reason::kDamaged})) fixes.push_back({.fix = "Reinstall what could not be read."});
  return fixes;
}

std::vector<WordedProblem> problems_of(const Assessment& assessment) {
  std::vector<WordedProblem> all;
  for (const Problem problem : assessment.problems) {
    if (auto worded = word_machine_problem(problem, assessment)) {
      all.push_back(std::move(*worded));
    } else {
      add_installation_problems(all, problem, assessment);
    }
  }
  return all;
}

}  // namespace stoker::report
