#pragma once

#include <string>

#include "stoker/loader/dataset/file_reader.h"

namespace stoker::dataset {

// Why FileReader gave nothing for this location, as in "No such file or directory".
std::string why_unreadable(const Location& location);

}  // namespace stoker::dataset
