#include "stoker/cli/pace.h"

#include <algorithm>
#include <ctime>

namespace stoker::cli {
namespace {

constexpr double kSamplingBudgetShare = 0.005;

}  // namespace

void Pace::note(const telemetry::Sample& sample) {
  const double now = static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
  // Smoothed, and deaf to the odd sample that pays for something done only once.
  constexpr double kOrdinaryCostSeconds = 0.005;
  const double latest = std::min(now - cpu_seconds_, 3 * cost_seconds_ + kOrdinaryCostSeconds);
  // Reading exact memory has a budget of its own.
  if (cpu_seconds_ >= 0 && !sample.memory_is_fresh) cost_seconds_ += (latest - cost_seconds_) / 8;
  cpu_seconds_ = now;
}

double Pace::pause_seconds(double wanted_seconds, double longest_seconds) const {
  return std::max(wanted_seconds, std::min(cost_seconds_ / kSamplingBudgetShare, longest_seconds));
}

}  // namespace stoker::cli
