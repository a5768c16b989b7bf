#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "stoker/doctor/telemetry/job_history.h"
#include "stoker/doctor/telemetry/sample.h"
#include "stoker/doctor/telemetry/window.h"

namespace stoker::telemetry {

// Folds Samples, live or replayed, into a Window. Its memory is bounded however many it is given.
class History {
 public:
  void add(Sample sample);

  // Rates are unknown until two samples have been added.
  Window window() const;

 private:
  struct BusyPoint {
    double time_seconds = 0;
    double share = 0;
  };
  struct CardHistory {
    std::deque<BusyPoint> points;
    std::optional<double> idle_since_seconds;
    CardWindow latest;
  };

  void add_cards(const Sample& sample);
  void add_jobs(const Sample& sample);
  std::optional<double> mean_busy_share(const std::string& uuid, double seconds) const;
  void fill_from_card_history(JobWindow& job) const;

  std::optional<Sample> latest_;
  double start_seconds_ = 0;
  std::map<std::string, CardHistory> cards_;           // By UUID, or by index for a card that has none.
  std::map<std::pair<int, double>, JobHistory> jobs_;  // By pid and start time.
};

}  // namespace stoker::telemetry
