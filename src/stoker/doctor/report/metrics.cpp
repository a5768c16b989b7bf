#include "stoker/doctor/report/metrics.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "stoker/base/text.h"
#include "stoker/base/version.h"

namespace stoker::report {
namespace {

using telemetry::Reading;

std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char c : printable(value)) {
    if (c == '\\' || c == '"') text += '\\';
    text += c;
  }
  return text + '"';
}

template <typename Number>
std::optional<double> scaled(std::optional<Number> value, double factor = 1) {
  return value ? std::optional(static_cast<double>(*value) * factor) : std::nullopt;
}

// The format wants each metric's series together, in whatever order they were added.
class Gauges {
 public:
  void add(std::string_view name, std::string_view help, std::string_view labels, std::optional<double> value) {
    if (!value || !std::isfinite(*value)) return;
    std::string& text = families_[name];
    if (text.empty()) text = fmt::format("# HELP stoker_{0} {1}\n# TYPE stoker_{0} gauge\n", name, help);
    text += labels.empty() ? fmt::format("stoker_{} {}\n", name, *value)
                           : fmt::format("stoker_{}{{{}}} {}\n", name, labels, *value);
  }

  std::string text() const {
    std::string all;
    for (const auto& [name, text] : families_) all += text;
    return all;
  }

 private:
  std::map<std::string_view, std::string> families_;
};

std::string card_labels(int index, const std::string& uuid) {
  return fmt::format("gpu=\"{}\",{}", index, label("uuid", uuid));
}

void add_card(Gauges& gauges, const telemetry::CardWindow& window) {
  const gpu::Card& card = window.card;
  const std::string labels = card_labels(card.index, card.uuid);
  const auto add = [&](std::string_view name, std::string_view help, std::optional<double> value) {
    gauges.add(name, help, labels, value);
  };
  gauges.add("gpu_info", "The card's model.", labels + "," + label("name", card.name), 1);
  add("gpu_up", "Whether the card answers.", std::ranges::count(card.gaps, gpu::Topic::kAll, &gpu::Gap::topic) == 0);
  add("gpu_memory_total_bytes", "The card's memory.", scaled(card.memory_total_bytes));
  add("gpu_memory_used_bytes", "Memory in use, as nvidia-smi shows it.", scaled(card.memory_used_bytes));
  add("gpu_memory_unattributed_bytes", "Memory that no visible process accounts for.",
      scaled(window.unattributed_bytes()));
  add("gpu_utilization_ratio", "The share of the last 30 seconds in which a kernel ran.",
      card.util_percent ? window.busy_share : std::nullopt);
  add("gpu_idle_seconds", "For how long the card is known to have run nothing.", window.idle_seconds);
  add("gpu_temperature_celsius", "The temperature of the GPU die.", scaled(card.temperature_celsius));
  add("gpu_power_watts", "The card's power draw.", scaled(card.power_watts));
  add("gpu_power_limit_watts", "The card's power limit.", scaled(card.power_limit_watts));
  add("gpu_sm_clock_hertz", "The clock of the multiprocessors.", scaled(card.sm_clock_mhz, 1e6));
  if (card.clock_reasons) {
    add("gpu_slowdown", "Whether heat or the power brake holds the clock down.",
        (*card.clock_reasons & gpu::kSlowdownFaults) != 0);
  }
}

void add_job(Gauges& gauges, const telemetry::JobWindow& window, const diagnose::Diagnosis& diagnosis) {
  const telemetry::Job& job = window.job;
  const std::string labels = fmt::format("pid=\"{}\",{}", job.pid, label("user", job.user));
  const auto add = [&](std::string_view name, std::string_view help, std::optional<double> value) {
    gauges.add(name, help, labels, value);
  };
  gauges.add("job_info", "Where the job runs.",
             fmt::format("{},{},{}", labels, label("container_id", job.container), label("slurm_job", job.slurm_job)),
             1);
  gauges.add("job_verdict", "The job's verdict, in a label.",
             labels + "," + label("verdict", id_of(diagnosis.verdict())), 1);
  for (const telemetry::CardHold& hold : job.cards) {
    gauges.add("job_gpu_memory_bytes", "The memory that the job holds on a card.",
               fmt::format("{},{}", labels, card_labels(hold.index, hold.uuid)), scaled(hold.memory_bytes));
  }
  add("job_input_wait_ratio", "The share of time that the job's GPUs waited for data.", diagnosis.input_wait_share);
  add("job_gpu_idle_seconds", "For how long the job is known to have run nothing on its cards.",
      window.gpu_idle_seconds);
  add("job_workers", "The job's loader worker processes.", static_cast<double>(job.workers.size()));
  add("job_cpu_cores", "The cores that the job uses.", window.usage[Reading::kCores]);
  add("job_cpu_allowed_cores", "The cores that its CPU mask and quota allow.", window.usage[Reading::kAllowedCores]);
  add("job_host_memory_bytes", "Host memory, with shared pages counted once; a lower bound for other users' jobs.",
      static_cast<double>(window.host_memory_bytes));
  add("job_host_memory_is_exact", "Whether the figure for host memory is exact, and not a lower bound.",
      window.host_memory_is_exact);
  add("job_read_bytes_per_second", "What the job reads from files and pipes.",
      window.usage[Reading::kReadBytesPerSecond]);
}

}  // namespace

std::string prometheus_metrics(const telemetry::Window& window, const std::vector<diagnose::Diagnosis>& diagnoses) {
  Gauges gauges;
  gauges.add("build_info", "Stoker's version.", label("version", version()), 1);
  if (window.gpu_obstacle != gpu::Obstacle::kNoLibrary) {
    gauges.add("driver_up", "Whether the installed NVIDIA driver answers.", "", !window.gpu_obstacle);
  }
  for (const telemetry::CardWindow& card : window.cards) add_card(gauges, card);
  for (std::size_t i = 0; i < window.jobs.size(); ++i) add_job(gauges, window.jobs[i], diagnoses[i]);
  return gauges.text();
}

}  // namespace stoker::report
