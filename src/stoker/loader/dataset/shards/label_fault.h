#pragma once

#include <string>
#include <string_view>

namespace stoker::dataset {

// Why `stoker.Shards` would raise on a label in a member with this extension, or nothing.
std::string label_fault(std::string_view extension, std::string_view contents);

}  // namespace stoker::dataset
