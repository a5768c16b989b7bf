#pragma once

#include <string>
#include <string_view>

#include "stoker/loader/dataset/lists/list_options.h"

namespace stoker::dataset {

// A list, and how its fields name files.
struct ListFile {
  std::string path;
  std::string root;
  ListOptions options;
  bool slash_is_root = false;  // Its paths start with a slash, and yet from `root`.
  bool has_ids = false;        // They lack their extensions.

  // The name that a field stands for, from `root`: with slashes for backslashes, and no "./" in front. Only for an id
  // whose extension was not given does this look at the disk; it is then false if there is no such file.
  bool name_of(std::string_view field, std::string& name) const;

  bool has_file(std::string_view field) const;
  // It ends like an image's name, or is a file.
  bool is_path(std::string_view field) const;

  // The files that an id could mean.
  std::vector<std::string> files_of_id(std::string_view field) const;

  mutable std::string last_extension;  // Most likely the next id's too.
};

}  // namespace stoker::dataset
