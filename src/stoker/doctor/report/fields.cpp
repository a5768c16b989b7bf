#include "stoker/doctor/report/fields.h"

#include <algorithm>

namespace stoker::report {
namespace {

using telemetry::CardWindow;
using Number = std::optional<double>;
using enum telemetry::Reading;

template <auto kMember>
Number of_card(const CardWindow& window) {
  return window.card.*kMember;
}

template <telemetry::Reading kReading>
Number of_job(const JudgedJob& job) {
  return job.window.usage[kReading];
}

constexpr Field<CardWindow> kCardFields[] = {
    {"memory_total_bytes", "gpu_memory_total_bytes", "The card's memory.", of_card<&gpu::Card::memory_total_bytes>},
    {"memory_used_bytes", "gpu_memory_used_bytes", "Memory in use, as nvidia-smi shows it.",
     of_card<&gpu::Card::memory_used_bytes>},
    {"memory_unattributed_bytes", "gpu_memory_unattributed_bytes", "Memory that no visible process accounts for.",
     [](const CardWindow& window) -> Number { return window.unattributed_bytes(); }},
    {"util_percent", "", "The percentage of time in which a kernel ran.",
     [](const CardWindow& window) {
       return window.busy_share ? *window.busy_share * 100 : Number(window.card.util_percent);
     }},
    {"", "gpu_utilization_ratio", "The share of the last 30 seconds in which a kernel ran.",
     [](const CardWindow& window) { return window.card.util_percent ? window.busy_share : std::nullopt; }},
    {"temperature_celsius", "gpu_temperature_celsius", "The temperature of the GPU die.",
     of_card<&gpu::Card::temperature_celsius>},
    {"power_watts", "gpu_power_watts", "The card's power draw.", of_card<&gpu::Card::power_watts>},
    {"", "gpu_power_limit_watts", "The card's power limit.", of_card<&gpu::Card::power_limit_watts>},
    {"", "gpu_up", "Whether the card answers.",
     [](const CardWindow& window) -> Number {
       return std::ranges::count(window.card.gaps, gpu::Topic::kAll, &gpu::Gap::topic) == 0;
     }},
    {"", "gpu_idle_seconds", "For how long the card is known to have run nothing.",
     [](const CardWindow& window) { return window.idle_seconds; }},
    {"", "gpu_sm_clock_hertz", "The clock of the multiprocessors.",
     [](const CardWindow& window) { return window.card.sm_clock_mhz ? *window.card.sm_clock_mhz * 1e6 : Number(); }},
    {"", "gpu_slowdown", "Whether heat or the power brake holds the clock down.",
     [](const CardWindow& window) {
       const auto& reasons = window.card.clock_reasons;
       return reasons ? Number((*reasons & gpu::kSlowdownFaults) != 0) : Number();
     }},
};

constexpr Field<JudgedJob> kJobFields[] = {
    {"cpu_cores", "job_cpu_cores", "The cores that the job uses.", of_job<kCores>},
    {"allowed_cores", "job_cpu_allowed_cores", "The cores that its CPU mask and quota allow.", of_job<kAllowedCores>},
    {"host_memory_bytes", "", "Host memory, with shared pages counted once, where it is known exactly.",
     [](const JudgedJob& job) {
       return job.window.host_memory_is_exact ? Number(job.window.host_memory_bytes) : Number();
     }},
    {"", "job_host_memory_bytes", "Host memory, with shared pages counted once; a lower bound for other users' jobs.",
     [](const JudgedJob& job) -> Number { return job.window.host_memory_bytes; }},
    {"", "job_host_memory_is_exact", "Whether the figure for host memory is exact, and not a lower bound.",
     [](const JudgedJob& job) -> Number { return job.window.host_memory_is_exact; }},
    {"read_bytes_per_second", "job_read_bytes_per_second", "What the job reads from files and pipes.",
     of_job<kReadBytesPerSecond>},
    {"input_wait_share", "job_input_wait_ratio", "The share of time that the job's GPUs waited for data.",
     [](const JudgedJob& job) { return job.diagnosis.input_wait_share; }},
    {"", "job_gpu_idle_seconds", "For how long the job is known to have run nothing on its cards.",
     [](const JudgedJob& job) { return job.window.gpu_idle_seconds; }},
    {"", "job_workers", "The job's loader worker processes.",
     [](const JudgedJob& job) -> Number { return job.window.job.workers.size(); }},
};

}  // namespace

std::span<const Field<CardWindow>> card_fields() { return kCardFields; }
std::span<const Field<JudgedJob>> job_fields() { return kJobFields; }

}  // namespace stoker::report
