#pragma once

#include <optional>

#include "stoker/doctor/diagnose/growth.h"

namespace stoker::diagnose {

// The three ways in which a job's host memory grows. Each is empty unless it is steady and notable.
struct MemoryGrowth {
  std::optional<Growth> trainer;
  std::optional<Growth> workers;
  std::optional<Growth> copied;  // By the workers, from the pages that they share with the trainer.
};

MemoryGrowth memory_growth(const Signs& signs);

// Notes the largest list in any loader's dataset, since a validation loader's workers copy as well. Null if there is
// none.
const telemetry::LargeList* note_large_list(const Signs& signs, Finding& finding);

}  // namespace stoker::diagnose
