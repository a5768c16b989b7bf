#include "stoker/doctor/diagnose/growth.h"

#include <algorithm>
#include <vector>

namespace stoker::diagnose {

std::optional<Growth> steady_growth(std::span<const telemetry::Usage> intervals, telemetry::Reading reading,
                                    double direction) {
  constexpr std::size_t kParts = 6;
  constexpr std::size_t kFewestParts = 4;
  constexpr double kShortestSeconds = 4;
  if (intervals.empty()) return std::nullopt;

  struct Part {
    telemetry::Mean time;
    telemetry::Mean value;
  };
  std::vector<Part> parts(kParts);
  const double start = intervals.front().start_seconds;
  const double length = intervals.back().end_seconds() - start;
  if (length <= 0) return std::nullopt;
  for (const telemetry::Usage& interval : intervals) {
    if (!interval[reading]) continue;
    const double middle = interval.start_seconds + interval.seconds / 2 - start;
    Part& part = parts[static_cast<std::size_t>(std::clamp(middle / length * kParts, 0.0, kParts - 1.0))];
    part.time.add(middle, interval.seconds);
    part.value.add(*interval[reading] * direction, interval.seconds);
  }
  std::erase_if(parts, [](const Part& part) { return !part.value.value(); });
  if (parts.size() < kFewestParts) return std::nullopt;

  const auto rise = [](const Part& from, const Part& to) { return *to.value.value() - *from.value.value(); };
  const auto seconds = [](const Part& from, const Part& to) { return *to.time.value() - *from.time.value(); };
  if (seconds(parts.front(), parts.back()) < kShortestSeconds) return std::nullopt;
  const double rate = rise(parts.front(), parts.back()) / seconds(parts.front(), parts.back());
  const auto slackens = [&](const Part& from, const Part& to) {
    return rise(from, to) <= rate / 2 * seconds(from, to);
  };
  if (rate <= 0 || std::ranges::adjacent_find(parts, slackens) != parts.end()) return std::nullopt;
  return Growth{rate, rate * length};
}

std::optional<Growth> overall_growth(std::span<const telemetry::Usage> intervals, telemetry::Reading reading) {
  const auto is_known = [&](const telemetry::Usage& interval) { return interval[reading].has_value(); };
  const auto first = std::ranges::find_if(intervals, is_known);
  if (first == intervals.end()) return std::nullopt;
  const telemetry::Usage& last = *std::find_if(intervals.rbegin(), intervals.rend(), is_known);
  const double seconds = last.end_seconds() - first->end_seconds();
  const double rise = *last[reading] - *(*first)[reading];
  return seconds > 0 && rise > 0 ? std::optional(Growth{rise / seconds, rise}) : std::nullopt;
}

double total_fall(std::span<const telemetry::Usage> intervals, telemetry::Reading reading) {
  double total = 0;
  std::optional<double> before;
  for (const telemetry::Usage& interval : intervals) {
    const auto value = interval[reading];
    if (!value) continue;
    total += std::max(0.0, before.value_or(*value) - *value);
    before = value;
  }
  return total;
}

telemetry::Usage latest_levels(const Signs& signs, double seconds) {
  const auto intervals = signs.whole_intervals();
  if (!signs.job.exit || !signs.probed || intervals.empty()) return last_seconds(signs.job, seconds);
  return intervals.back();
}

Finding& note_time_left(Finding& finding, double seconds) {
  finding.lost_share = 1 - seconds / kRunningOutSeconds;
  return finding.note("left_seconds", seconds);
}

}  // namespace stoker::diagnose
