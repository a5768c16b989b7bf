#include <algorithm>

#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose::rules {

using enum telemetry::Reading;

std::optional<Finding> jit_compile(const Signs& signs) {
  const telemetry::JobWindow& job = signs.job;
  const auto ptx_bytes = [](const telemetry::UnfitLibrary& library) {
    return library.compiled ? library.ptx_bytes : 0;
  };
  const auto worst = std::ranges::max_element(job.unfit_libraries, {}, ptx_bytes);
  if (worst == job.unfit_libraries.end() || !worst->compiled) return std::nullopt;
  // A mapped library alone proves nothing: the driver compiles only what is used, and may have it cached.
  const auto startup = slow_startup(signs);
  const bool compiles =
      startup && startup->usage[kTrainerCores].value_or(0) - startup->usage[kTrainerSystemCores].value_or(0) >= 0.6;
  if (!compiles || startup->usage[kGpuShare] >= kNotableShare) return std::nullopt;

  Finding finding = startup->is_over ? costing(Cause::kJitCompile, startup->seconds / job.age_seconds)
                                     : Finding{.cause = Cause::kJitCompile, .lost_share = 1};
  double total_bytes = 0;
  for (const telemetry::UnfitLibrary& library : job.unfit_libraries)
    total_bytes += static_cast<double>(ptx_bytes(library));
  finding.note("startup_seconds", startup->seconds)
      .note("library", worst->path)
      .note("architecture", "sm_" + std::to_string(worst->capability))
      .note("ptx_bytes", total_bytes)
      .note("suitable_cuda", worst->suitable_cuda);
  finding.remedies = {"native_build", "keep_jit_cache"};
  return finding;
}

}  // namespace stoker::diagnose::rules
