#pragma once

#include <string>
#include <vector>

namespace stoker::dataset {

// The words that bash makes of a pattern's braces, in its order. Throws Error if there are over a million.
std::vector<std::string> expand_braces(const std::string& pattern);

}  // namespace stoker::dataset
