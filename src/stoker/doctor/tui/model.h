#pragma once

#include <map>
#include <string>
#include <vector>

#include "stoker/doctor/diagnose/diagnose.h"
#include "stoker/doctor/telemetry/audience.h"
#include "stoker/doctor/telemetry/history.h"
#include "stoker/doctor/tui/trace.h"

namespace stoker::tui {

// All that a screen shows. A paused screen keeps a copy.
struct Model {
  telemetry::Window window;
  std::vector<diagnose::Diagnosis> diagnoses;  // one a job
  std::string driver_version;
  double time_seconds = 0;
  int slots_per_period = Trace::kSlotsPerSecond;  // of the driver's history
  std::map<int, Trace> card_traces;               // utilisation, by index
  std::map<int, Trace> job_traces;                // the share of its allowed cores, by pid
};

// Keeps a Model up to date, in bounded memory.
class Monitor {
 public:
  explicit Monitor(telemetry::Audience audience = telemetry::Audience::kAnyone) : audience_(audience) {}

  void add(telemetry::Sample sample);
  const Model& model() const { return model_; }

 private:
  void trace_cards(const telemetry::Sample& sample);
  void trace_jobs();

  telemetry::Audience audience_;
  telemetry::History history_;
  Model model_;
  std::map<int, double> traced_until_seconds_;  // by card
};

}  // namespace stoker::tui
