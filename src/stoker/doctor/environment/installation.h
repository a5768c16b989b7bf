#pragma once

#include <string>
#include <vector>

#include "stoker/doctor/binaries/library.h"
#include "stoker/doctor/environment/frameworks.h"
#include "stoker/doctor/environment/variables.h"

namespace stoker::environment {

struct InstalledLibrary {
  binaries::Library library;
  // Not needed for ordinary training: it serves one feature, or was left behind by a build for another CUDA.
  bool is_optional = false;
};

// Different files that answer to one name, such as libcudnn.so.9.
struct Clash {
  std::string name;
  std::string first;
  std::string second;
  bool is_overwritten = false;  // `first` and `second` are packages that install into one folder
};

struct MissingLibrary {
  std::string framework_title;
  std::string name;
};

struct Installation {
  std::vector<std::string> places;  // what was examined
  std::vector<Framework> frameworks;
  // Those that hold GPU code or are damaged, and any that the user named.
  std::vector<InstalledLibrary> libraries;
  std::vector<Clash> clashes;
  std::vector<MissingLibrary> missing;
};

// Examines environments, folders, libraries and wheels; with no paths, the active environment. Nothing is imported or
// executed. `system_folders` are searched for the CUDA libraries that an environment needs and does not bring.
// Throws FileError if a path does not exist.
Installation find_installation(const std::vector<std::string>& paths, const Variables& variables,
                               const std::vector<std::string>& system_folders);

}  // namespace stoker::environment
