#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace stoker::dataset {

// What settles a list that could be read in two ways. Whatever is empty is worked out from the file.
struct ListOptions {
  std::string delimiter;     // " " stands for any run of spaces and tabs.
  std::string path_column;   // A name in the header, or a number from 0.
  std::string label_column;  // The same, or "folder", or "none".
  std::string labels;        // "numbers" or "names".
  std::string encoding;
  std::string decimal;    // "." or ","; the other then marks thousands.
  std::string extension;  // What the paths lack at their end.
  std::uint64_t skip_lines = 0;
  std::vector<std::string> classes;  // The names of the labels, in the order of their numbers.
};

}  // namespace stoker::dataset
