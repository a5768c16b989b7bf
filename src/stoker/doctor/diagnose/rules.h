#pragma once

#include <optional>

#include "stoker/doctor/diagnose/finding.h"
#include "stoker/doctor/diagnose/signs.h"

// One rule for each cause, each in the file of its name under rules/ and described in docs/causes.md.
namespace stoker::diagnose::rules {

std::optional<Finding> too_few_workers(const Signs& signs);
std::optional<Finding> too_many_workers(const Signs& signs);
std::optional<Finding> slow_preprocessing(const Signs& signs);
std::optional<Finding> slow_storage(const Signs& signs);
std::optional<Finding> slow_collate(const Signs& signs);
std::optional<Finding> slow_pinning(const Signs& signs);
std::optional<Finding> slow_sampler(const Signs& signs);
std::optional<Finding> too_few_shards(const Signs& signs);
std::optional<Finding> cpu_limited(const Signs& signs);
std::optional<Finding> cpu_contended(const Signs& signs);
std::optional<Finding> worker_restart(const Signs& signs);
std::optional<Finding> host_work(const Signs& signs);
std::optional<Finding> unpinned_copy(const Signs& signs);
std::optional<Finding> small_batch(const Signs& signs);
std::optional<Finding> memory_growth(const Signs& signs);
std::optional<Finding> shm_exhausted(const Signs& signs);
std::optional<Finding> fd_exhausted(const Signs& signs);
std::optional<Finding> idle_holder(const Signs& signs);
std::optional<Finding> orphan_holder(const Signs& signs);
std::optional<Finding> preallocated(const Signs& signs);
std::optional<Finding> stray_context(const Signs& signs);
std::optional<Finding> gpu_shared(const Signs& signs);
std::optional<Finding> gpu_throttled(const Signs& signs);
std::optional<Finding> slow_link(const Signs& signs);
std::optional<Finding> jit_compile(const Signs& signs);
std::optional<Finding> cpu_only(const Signs& signs);
std::optional<Finding> slow_start(const Signs& signs);
std::optional<Finding> hang(const Signs& signs);
std::optional<Finding> worker_died(const Signs& signs);
std::optional<Finding> straggler(const Signs& signs);
std::optional<Finding> gpu_out_of_memory(const Signs& signs);

// For a job that no rule above has found fault with.
std::optional<Finding> healthy(const Signs& signs);
Finding unknown(const Signs& signs);

}  // namespace stoker::diagnose::rules
