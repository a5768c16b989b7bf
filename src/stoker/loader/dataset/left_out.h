#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "stoker/loader/dataset/index/index_format.h"

// What is no part of a dataset, and how the user hears of it.
namespace stoker::dataset {

// Whether tools or systems make a folder of this name, such as ".git" or "__MACOSX".
bool is_tool_folder(std::string_view name);

// Such a one, or any hidden folder.
inline bool is_stray_folder(std::string_view name) { return name.starts_with('.') || is_tool_folder(name); }

// On other file systems than its own, macOS keeps a file's attributes in "._NAME".
inline bool is_apple_double(std::string_view name) { return name.starts_with("._"); }

void tally(std::vector<LeftOut>& all, LeftOut more);

// A line for the user, or nothing. Files that are no images are named only with `every_file`.
std::string describe_left_out(const std::vector<LeftOut>& all, const std::string& dataset, bool every_file);

}  // namespace stoker::dataset
