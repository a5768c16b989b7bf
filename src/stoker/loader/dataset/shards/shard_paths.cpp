#include "stoker/loader/dataset/shards/shard_paths.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "stoker/base/error.h"
#include "stoker/loader/dataset/descriptors.h"
#include "stoker/loader/dataset/names.h"
#include "stoker/loader/dataset/shards/braces.h"

namespace stoker::dataset {
namespace {

namespace fs = std::filesystem;

// No copy gives shards and their index this difference in time by chance.
constexpr time_t kSecondsBeforeIndex = 60;

auto in_order(const timespec& time) { return std::pair(time.tv_sec, time.tv_nsec); }

std::vector<std::string> matches_of(const std::string& pattern) {
  glob_t found{};
  std::vector<std::string> paths;
  const auto on_failure = [](const char*, int cause) -> int {
    return cause == EMFILE || cause == ENFILE || cause == ENOMEM;
  };
  const int result = ::glob(pattern.c_str(), GLOB_NOSORT, on_failure, &found);
  const int cause = result == GLOB_NOSPACE ? ENOMEM : result == GLOB_ABORTED ? errno : 0;
  if (result == 0) paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
  throw_if_shortage(cause);
  std::ranges::sort(paths);
  return paths;
}

void add_shards(const std::string& path, std::vector<std::string>& shards) {
  std::error_code failed;
  if (!fs::is_directory(path, failed)) return shards.push_back(fs::absolute(path));
  if (fs::exists(fs::path(path) / kUnfinishedName, failed) && !fs::exists(fs::path(path) / kPackedIndexName, failed)) {
    throw Error("`stoker pack` has not finished writing {}; run the same command again, and it goes on", path);
  }
  const std::vector<std::string> names = tars_in(path);
  for (const std::string& name : names_in(path, {".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst", ".tgz"})) {
    if (std::ranges::binary_search(names, name.substr(0, lower_case(name).rfind(".t")) + ".tar")) continue;
    throw Error("{} is compressed; unpack it to a plain tar, or name the others with a pattern such as {}",
                join_path(path, name), join_path(path, "*.tar"));
  }
  if (names.empty())
    throw Error("there are no .tar files in {}; `stoker pack` makes them from a folder or a list", path);
  for (const std::string& name : names) shards.push_back(fs::absolute(fs::path(path) / name));
}

}  // namespace

std::vector<std::string> tars_in(const std::string& folder) { return names_in(folder, {".tar"}); }

bool speaks_for(const std::string& file, const std::string& shard) {
  struct stat name{};
  struct stat target{};
  struct stat tar{};
  if (::lstat(file.c_str(), &name) != 0 || ::stat(file.c_str(), &target) != 0 || ::stat(shard.c_str(), &tar) != 0)
    return false;
  const auto is_trusted = [&](uid_t owner) { return owner == tar.st_uid || owner == ::geteuid() || owner == 0; };
  return S_ISREG(target.st_mode) && is_trusted(name.st_uid) && is_trusted(target.st_uid);
}

void mark_as_packed(const std::vector<std::string>& shards, const std::string& index) {
  struct stat status{};
  if (::stat(index.c_str(), &status) != 0) return;
  std::array<timespec, 2> times = {
      {{0, UTIME_OMIT}, {status.st_mtim.tv_sec - kSecondsBeforeIndex, status.st_mtim.tv_nsec}}};
  for (const std::string& shard : shards) ::utimensat(AT_FDCWD, shard.c_str(), times.data(), 0);
  // This moves only its time of change, past theirs.
  times[1] = status.st_mtim;
  ::utimensat(AT_FDCWD, index.c_str(), times.data(), 0);
}

bool is_untouched(const std::string& shard, std::uint64_t bytes, const std::string& index) {
  struct stat tar{};
  struct stat beside{};
  if (::stat(shard.c_str(), &tar) != 0 || ::stat(index.c_str(), &beside) != 0) return false;
  tar.st_mtim.tv_sec += kSecondsBeforeIndex;
  return static_cast<std::uint64_t>(tar.st_size) == bytes && in_order(tar.st_mtim) == in_order(beside.st_mtim) &&
         in_order(tar.st_ctim) <= in_order(beside.st_ctim);
}

std::vector<std::string> find_shards(const std::vector<std::string>& patterns) {
  std::vector<std::string> shards;
  std::error_code failed;
  for (const std::string& pattern : patterns) {
    if (pattern.find("://") != std::string::npos || pattern.starts_with("pipe:")) {
      throw Error("cannot read {}: shards must be files; download them, or mount their storage", pattern);
    }
    for (const std::string& path : fs::exists(pattern, failed) ? std::vector{pattern} : expand_braces(pattern)) {
      const std::vector<std::string> matches = fs::exists(path, failed) ? std::vector{path} : matches_of(path);
      if (matches.empty()) fail_on_file("find", path, ENOENT);
      for (const std::string& match : matches) add_shards(match, shards);
    }
  }
  if (shards.empty()) throw Error("no shards were named");
  return shards;
}

}  // namespace stoker::dataset
