#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "stoker/doctor/binaries/library.h"

namespace stoker::environment {

// A folder of Python packages, or a wheel, which is laid out alike. Names are relative to its root.
class Tree {
 public:
  virtual ~Tree() = default;

  // A name as the user would write it. For a folder it is a real path, with links resolved.
  virtual std::string path_of(const std::string& name) const = 0;

  virtual std::vector<std::string> top_level() const = 0;

  // The start of a text file.
  virtual std::optional<std::string> read_text(const std::string& name) const = 0;

  // The shared libraries at any depth under `folder`, or everywhere if that is empty.
  virtual std::vector<std::string> libraries_under(const std::string& folder) const = 0;

  virtual binaries::Library read_library(const std::string& name) const = 0;
};

std::unique_ptr<Tree> open_folder(const std::string& path);

// Throws Error if the archive is damaged.
std::unique_ptr<Tree> open_wheel(const std::string& path);

// "libx.so", "libx.so.9.1".
bool is_library_name(std::string_view name);

// The sorted names in a folder; none if it cannot be read.
std::vector<std::string> list_folder(const std::string& path);

// `path` with its links resolved, or as it is if they cannot be.
std::string real_path(const std::string& path);

bool exists(const std::string& path);

}  // namespace stoker::environment
