#pragma once

#include <optional>
#include <span>

#include "stoker/doctor/diagnose/finding.h"
#include "stoker/doctor/diagnose/signs.h"

namespace stoker::diagnose {

struct Growth {
  double per_second = 0;
  double total = 0;
};

// The rise of a reading or, with `direction` -1, its fall, if it goes on all through `intervals`. One that levels off,
// as a cache's or a prefetch queue's does, or that comes in one step, gives nothing.
std::optional<Growth> steady_growth(std::span<const telemetry::Usage> intervals, telemetry::Reading reading,
                                    double direction = 1);

// The rise from a reading's first value to its last, for one that is read too seldom to tell its course.
std::optional<Growth> overall_growth(std::span<const telemetry::Usage> intervals, telemetry::Reading reading);

// The sum of a reading's falls from one interval to the next.
double total_fall(std::span<const telemetry::Usage> intervals, telemetry::Reading reading);

// Levels such as open files over the last `seconds`; for a job that has ended, as they were before it let go.
telemetry::Usage latest_levels(const Signs& signs, double seconds);

// Notes the time left. The finding costs the rest of the coming hour, so that what runs out first comes first.
Finding& note_time_left(Finding& finding, double seconds);

}  // namespace stoker::diagnose
