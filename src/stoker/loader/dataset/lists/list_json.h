#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace stoker::dataset {

using JsonFields = std::vector<std::pair<std::string, std::string>>;

// Whether a file with this first line is JSON of some kind, and not one whose first path starts with a bracket.
bool starts_like_json(std::string_view line);

// The keys of one object, each with its value as text: null is empty, and an array or object is kJson. False if the
// line is not one object.
bool parse_json_line(std::string_view line, JsonFields& fields);

}  // namespace stoker::dataset
