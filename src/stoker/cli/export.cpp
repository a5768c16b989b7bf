#include "stoker/cli/export.h"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <map>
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
  exporter::MetricsServer server(options.address);
  warn("serving metrics at " + server.url());

  const auto gpu = gpu::open_nvml();
  telemetry::Sampler sampler(*gpu, {});
  telemetry::History history;
  std::optional<Shortage> shortage;  // A failed scrape says more than a stale one.
  const auto metrics = [&] {
    if (shortage) throw Shortage(*shortage);
    const telemetry::Window window = history.window();
    return report::prometheus_metrics(window, diagnose::diagnose(window));
  };
  const auto note = [&](const Shortage& error) {
    if (!std::exchange(shortage, error)) warn(fmt::format("no metrics for now: {}", error.what()));
  };
  while (true) {
    try {
      history.add(sampler.take());
      shortage.reset();
    } catch (const Shortage& error) {
      note(error);
    }
    try {
      server.serve_until(monotonic_seconds() + options.interval_seconds, metrics);
    } catch (const Shortage& error) {
      note(error);
      std::this_thread::sleep_for(std::chrono::duration<double>(options.interval_seconds));
    }
  }
}

}  // namespace stoker::cli
