#include "stoker/cli/export.h"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "stoker/base/shortage.h"
#include "stoker/cli/output.h"
#include "stoker/cli/reports.h"
#include "stoker/doctor/exporter/metrics_server.h"
#include "stoker/doctor/report/metrics.h"
#include "stoker/doctor/telemetry/history.h"
#include "stoker/doctor/telemetry/sampler.h"

namespace stoker::cli {
namespace {

struct Readings {
  std::mutex mutex;
  telemetry::History history;
  std::optional<Shortage> shortage;  // A failed scrape says more than a stale one.
};

std::string metrics_of(Readings& readings) {
  const std::scoped_lock lock(readings.mutex);
  if (readings.shortage) throw Shortage(*readings.shortage);
  const telemetry::Window window = readings.history.window();
  return report::prometheus_metrics(window, diagnose::diagnose(window));
}

}  // namespace

int export_metrics(const ExportOptions& options) {
  if (options.print_alerts || options.print_dashboard) {
    const std::map<std::string_view, std::string_view> files = {
#include "monitoring.inc"
    };
    print_result(files.at(options.print_alerts ? "alerts.yml" : "grafana-dashboard.json"));
    return 0;
  }

  // There is nothing to save. And as a container's first process, it would ignore a signal that has no handler.
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { ::_exit(0); });
  const auto readings = std::make_shared<Readings>();
  // Scrapes wait for the first sample.
  std::unique_lock lock(readings->mutex);
  warn("serving metrics at " + exporter::serve_metrics(options.address, [readings] { return metrics_of(*readings); }));

  const auto gpu = gpu::open_nvml();
  telemetry::Sampler sampler(*gpu, {});
  while (true) {
    try {
      readings->history.add(sampler.take());
      readings->shortage.reset();
    } catch (const Shortage& error) {
      if (!std::exchange(readings->shortage, error)) warn(fmt::format("no metrics for now: {}", error.what()));
    }
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::duration<double>(options.interval_seconds));
    lock.lock();
  }
}

}  // namespace stoker::cli
