#pragma once

#include <string>
#include <string_view>
#include <vector>

// Files with a class's name on each line.
namespace stoker::dataset {

inline constexpr std::string_view kClassesName = "classes.txt";
// In this one, "%0A" stands for the byte 0x0A, and so on.
inline constexpr std::string_view kEscapedClassesName = "classes.escaped.txt";

struct ClassesFile {
  std::string_view name;
  std::string contents;
};

// The plain file, unless a name would not read back the same from it.
ClassesFile classes_file(const std::vector<std::string>& names);

// Either file as `stoker pack` wrote it, byte for byte. Throws Error.
std::vector<std::string> read_packed_classes(const std::string& path);

// Also one that somebody typed, with blank lines and spaces around the names. Throws Error.
std::vector<std::string> read_classes(const std::string& path, const std::string& encoding);

}  // namespace stoker::dataset
