#pragma once

#include "stoker/loader/dataset/source.h"

namespace stoker::dataset {

// For a list that numbers its own classes: throws Error if it lacks some that a list in the same folder has in the same
// column, so that a name would have two numbers.
void compare_classes_with_neighbours(const Source& source, const Index& index, Progress& progress);

}  // namespace stoker::dataset
