#include "stoker/dataset/cache_folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <vector>

#include "stoker/base/error.h"

namespace stoker::dataset {
namespace {

namespace fs = std::filesystem;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// A link does not count, since in a shared folder anybody could have made it.
bool make_private(const fs::path& folder) {
  ::mkdir(folder.c_str(), 0700);
  struct stat status{};
  return ::lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == ::geteuid() &&
         (status.st_mode & 077) == 0 && ::access(folder.c_str(), R_OK | W_OK | X_OK) == 0;
}

}  // namespace

std::string cache_folder() {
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
    fs::create_directories(folder.parent_path(), failed);
    if (make_private(folder)) return folder;
    if (make_private(folder / personal)) return folder / personal;
  }
  for (const std::string& temporary : {variable("TMPDIR"), std::string("/tmp")}) {
    if (temporary.starts_with('/') && make_private(fs::path(temporary) / personal)) {
      return fs::path(temporary) / personal;
    }
  }
  throw Error("there is no cache folder that only you can write to; set STOKER_CACHE to one");
}

}  // namespace stoker::dataset
