#pragma once

#include <cmath>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "stoker/cli/pace.h"
#include "stoker/cli/reports.h"
#include "stoker/doctor/launch/probe_folder.h"
#include "stoker/doctor/telemetry/history.h"
#include "stoker/doctor/telemetry/recording.h"
#include "stoker/doctor/telemetry/sampler.h"

namespace stoker::cli {

// Follows a job that runs with the probe, for `run` and `watch`: samples it, and keeps its reports fresh.
class JobWatcher {
 public:
  // `probe` may be null, and `recorder` too.
  JobWatcher(int pid, launch::ProbeFolder* probe, std::unique_ptr<telemetry::Recorder> recorder, ReportOptions options,
             bool announces_fix);

  // The job's command, where it is known as it was typed.
  void set_command(const std::vector<std::string>& words) { sampler_.set_launched_command(words); }

  // The values of --exempt, so that one which names no loader is pointed out.
  void set_exemptions(const std::vector<std::string>& names) { exemptions_ = names; }

  // Works until `fd` is readable, or for `longest_seconds`.
  void watch_until_readable(int fd, double longest_seconds = INFINITY);

  // Takes the last sample and writes the files. Returns the report as text for `stream`.
  std::string finish(const telemetry::Exit& exit, std::FILE* stream);

 private:
  void announce_once(const std::string& notice);
  void receive_events();
  void sample(std::optional<telemetry::Exit> exit = std::nullopt);
  void refresh_reports();
  void write_files(const ReportOptions& options, const telemetry::Window& window,
                   const std::vector<diagnose::Diagnosis>& diagnoses);

  launch::ProbeFolder* probe_;
  std::unique_ptr<telemetry::Recorder> recorder_;
  ReportOptions options_;
  bool announces_fix_;
  std::vector<std::string> exemptions_;
  std::unique_ptr<gpu::Source> gpu_;
  telemetry::Sampler sampler_;
  telemetry::History history_;
  Pace pace_;
  std::vector<telemetry::ProbeEvent> events_;

  double start_seconds_;
  std::optional<double> loop_start_seconds_;
  double next_sample_seconds_ = 0;
  double next_refresh_seconds_;
  bool gave_first_verdict_ = false;
  bool files_failed_ = false;
  std::set<std::string> announced_;
};

}  // namespace stoker::cli
