#pragma once

#include <optional>
#include <span>

#include "stoker/telemetry/usage.h"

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

}  // namespace stoker::diagnose
