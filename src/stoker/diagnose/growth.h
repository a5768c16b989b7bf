#pragma once

#include <optional>
#include <span>

#include "stoker/telemetry/usage.h"

namespace stoker::diagnose {

struct Growth {
  double per_second = 0;
  double total = 0;
};

// The rise of a reading, if it goes on all through `intervals`. One that levels off, as a cache's or a prefetch
// queue's does, or that comes in one step, gives nothing.
std::optional<Growth> steady_growth(std::span<const telemetry::Usage> intervals, telemetry::Reading reading);

}  // namespace stoker::diagnose
