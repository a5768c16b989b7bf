#pragma once

#include <string>

#include "stoker/loader/dataset/file_reader.h"

namespace stoker::dataset {

// Why FileReader gave nothing for this location, as in "No such file or directory". `error_number` is
// what it left in errno. Throws Shortage where the file is not at fault.
std::string why_unreadable(const Location& location, int error_number);

}  // namespace stoker::dataset
