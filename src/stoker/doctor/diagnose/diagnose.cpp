#include "stoker/doctor/diagnose/diagnose.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "stoker/doctor/diagnose/rules.h"

namespace stoker::diagnose {
namespace {

// Among findings that are equally urgent and costly, the earlier rule's comes first: a cause before its symptom.
constexpr std::array kRules{
    rules::gpu_out_of_memory,
    rules::shm_exhausted,
    rules::fd_exhausted,
    rules::worker_died,
    rules::memory_growth,
    rules::orphan_holder,
    rules::hang,
    rules::idle_holder,
    rules::cpu_only,
    rules::straggler,
    rules::cpu_limited,
    rules::cpu_contended,
    rules::too_many_workers,
    rules::too_few_workers,
    rules::slow_preprocessing,
    rules::slow_storage,
    rules::slow_collate,
    rules::slow_pinning,
    rules::slow_sampler,
    rules::too_few_shards,
    rules::worker_restart,
    rules::unpinned_copy,
    rules::small_batch,
    rules::host_work,
    rules::gpu_shared,
    rules::gpu_throttled,
    rules::slow_link,
    rules::jit_compile,
    rules::slow_start,
    rules::stray_context,
    rules::preallocated,
};

}  // namespace

Diagnosis diagnose(const telemetry::Window& window, const telemetry::JobWindow& job) {
  const Signs signs(window, job);
  Diagnosis diagnosis{.input_wait_share = signs.input_wait_share};
  std::vector<Finding>& findings = diagnosis.findings;
  for (const auto rule : kRules) {
    if (auto finding = rule(signs)) findings.push_back(std::move(*finding));
  }
  std::stable_sort(findings.begin(), findings.end(), [](const Finding& a, const Finding& b) {
    return std::tie(a.urgency, a.lost_share) > std::tie(b.urgency, b.lost_share);
  });
  if (findings.empty()) findings.push_back(rules::healthy(signs).value_or(rules::unknown(signs)));
  return diagnosis;
}

std::vector<Diagnosis> diagnose(const telemetry::Window& window) {
  std::vector<Diagnosis> diagnoses;
  diagnoses.reserve(window.jobs.size());
  for (const telemetry::JobWindow& job : window.jobs) diagnoses.push_back(diagnose(window, job));
  return diagnoses;
}

}  // namespace stoker::diagnose
