#include "stoker/loader/dataset/lists/list_paths.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "stoker/loader/dataset/descriptors.h"
#include "stoker/loader/dataset/names.h"

namespace stoker::dataset {
namespace {

bool is_file(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) == 0) return S_ISREG(status.st_mode);
  throw_if_shortage(errno);
  return false;
}

void assign_path(std::string& name, std::string_view field, bool slash_is_root) {
  while (field.starts_with("./") || field.starts_with(".\\")) field.remove_prefix(2);
  if (slash_is_root) field.remove_prefix(std::min(field.find_first_not_of("/\\"), field.size()));
  name = field;
  if (field.find('\\') != std::string_view::npos) std::ranges::replace(name, '\\', '/');
}

}  // namespace

std::vector<std::string> ListFile::files_of_id(std::string_view field) const {
  std::string id;
  assign_path(id, field, slash_is_root);
  std::vector<std::string> names;
  for (const std::string_view lower : image_extensions().first(kTorchvisionExtensions)) {
    std::string upper(lower);
    std::ranges::transform(upper, upper.begin(),
                           [](char letter) { return letter == '.' ? letter : static_cast<char>(letter - 'a' + 'A'); });
    for (const std::string_view extension : {lower, std::string_view(upper)}) {
      if (!is_file(join_path(root, id).append(extension))) continue;
      names.push_back(id + std::string(extension));
      break;
    }
  }
  return names;
}

bool ListFile::name_of(std::string_view field, std::string& name) const {
  assign_path(name, field, slash_is_root);
  if (!has_ids || (options.extension.empty() && has_image_extension(name))) return true;
  if (!options.extension.empty()) {
    const bool lacks_dot = options.extension.find('.') == std::string::npos;
    name.append(lacks_dot ? "." : "").append(options.extension);
    return true;
  }
  if (last_extension.empty() || !is_file(join_path(root, name + last_extension))) {
    const std::vector<std::string> names = files_of_id(field);
    if (names.empty()) return false;
    last_extension = names[0].substr(name.size());
  }
  name += last_extension;
  return true;
}

bool ListFile::has_file(std::string_view field) const {
  std::string name;
  return !field.empty() && name_of(field, name) && is_file(join_path(root, name));
}

bool ListFile::is_path(std::string_view field) const {
  return (!has_ids && has_image_extension(field)) || has_file(field);
}

}  // namespace stoker::dataset
