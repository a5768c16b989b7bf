#pragma once

#include <memory>

#include "stoker/cli/dataset_argument.h"
#include "stoker/loader/dataset/dataset.h"

namespace stoker::cli {

// For a Progress on standard error.
dataset::Progress::Output progress_output();

// Says what it leaves out; files that are no images, only with `names_every_file`. Throws Error, also if it has no
// samples.
std::unique_ptr<dataset::Dataset> open_dataset(const DatasetArgument& argument, const dataset::Reuse& reuse,
                                               dataset::Progress& progress, bool names_every_file = false);

// "1 shard", "1,024 shards".
std::string counted(std::uint64_t count, std::string_view one, std::string_view many);

}  // namespace stoker::cli
