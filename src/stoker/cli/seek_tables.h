#pragma once

#include <string>

#include "stoker/loader/dataset/dataset.h"

namespace stoker::cli {

// Writes the seek tables of a dataset to `path`, and returns a line that describes them. Throws Error.
std::string write_seek_tables(const dataset::Dataset& samples, const std::string& path, int mode,
                              dataset::Progress& progress);

}  // namespace stoker::cli
