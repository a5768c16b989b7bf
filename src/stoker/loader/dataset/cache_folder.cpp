#include "stoker/loader/dataset/cache_folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <vector>

#include "stoker/base/error.h"
#include "stoker/base/variable.h"

namespace stoker::dataset {
namespace {

namespace fs = std::filesystem;

// A link does not count, since in a shared folder anybody could have made it.
bool is_private(const fs::path& folder, bool may_make) {
  if (may_make) ::mkdir(folder.c_str(), 0700);
  struct stat status{};
  return ::lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == ::geteuid() &&
         (status.st_mode & 077) == 0 && ::access(folder.c_str(), R_OK | W_OK | X_OK) == 0;
}

std::optional<std::string> find_folder(bool may_make) {
  std::vector<fs::path> wanted;
  if (const std::string own = variable("STOKER_CACHE"); !own.empty()) wanted.emplace_back(own);
  if (const std::string xdg = variable("XDG_CACHE_HOME"); xdg.starts_with('/')) wanted.emplace_back(xdg + "/stoker");
  if (const std::string home = variable("HOME"); home.starts_with('/')) wanted.emplace_back(home + "/.cache/stoker");

  const std::string personal = fmt::format("stoker-{}", ::geteuid());
  for (const fs::path& path : wanted) {
    std::error_code failed;
    fs::path folder = fs::weakly_canonical(fs::absolute(path, failed), failed);
    if (failed) continue;
    if (!folder.has_filename()) folder = folder.parent_path();
    if (may_make) fs::create_directories(folder.parent_path(), failed);
    if (is_private(folder, may_make)) return folder;
    if (is_private(folder / personal, may_make)) return folder / personal;
  }
  for (const std::string& temporary : {variable("TMPDIR"), std::string("/tmp")}) {
    if (temporary.starts_with('/') && is_private(fs::path(temporary) / personal, may_make)) {
      return fs::path(temporary) / personal;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> existing_cache_folder() { return find_folder(false); }

std::string cache_folder() {
  if (std::optional<std::string> folder = find_folder(true)) return *folder;
  throw Error("there is no cache folder that only you can write to; set STOKER_CACHE to one");
}

}  // namespace stoker::dataset
