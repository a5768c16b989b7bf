#include "stoker/loader/dataset/shards/shard_paths.h"

#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <optional>

#include "stoker/base/error.h"
#include "stoker/base/parse_number.h"
#include "stoker/loader/dataset/names.h"
#include "stoker/loader/dataset/descriptors.h"

namespace stoker::dataset {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxShards = 1'000'000;

void expand_braces(const std::string& pattern, std::vector<std::string>& paths) {
  const std::size_t close = pattern.find('}');
  const std::size_t open = pattern.rfind('{', close);
  if (close == std::string::npos || open == std::string::npos) {
    if (paths.size() == kMaxShards) throw Error("the pattern that gives {} stands for over a million shards", pattern);
    return paths.push_back(pattern);
  }
  const auto put = [&](std::string_view choice) {
    expand_braces(fmt::format("{}{}{}", pattern.substr(0, open), choice, pattern.substr(close + 1)), paths);
  };
  const std::string_view inside = std::string_view(pattern).substr(open + 1, close - open - 1);
  const std::size_t dots = inside.find("..");
  const std::optional<std::uint32_t> first = parse_number<std::uint32_t>(inside.substr(0, dots));
  const auto last =
      dots == std::string_view::npos ? std::nullopt : parse_number<std::uint32_t>(inside.substr(dots + 2));
  if (first && last) {
    for (std::uint64_t number = *first; number <= *last; ++number) put(fmt::format("{:0{}}", number, dots));
    return;
  }
  for (std::size_t start = 0; start <= inside.size();) {
    const std::size_t end = std::min(inside.find(',', start), inside.size());
    put(inside.substr(start, end - start));
    start = end + 1;
  }
}

std::vector<std::string> matches_of(const std::string& pattern) {
  glob_t found{};
  std::vector<std::string> paths;
  if (::glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found) == 0)
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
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
  if (names.empty())
    throw Error("there are no .tar files in {}; `stoker pack` makes them from a folder or a list", path);
  for (const std::string& name : names) shards.push_back(fs::absolute(fs::path(path) / name));
}

}  // namespace

std::vector<std::string> tars_in(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code failed;
  for (fs::directory_iterator entry(folder, failed), end; !failed && entry != end; entry.increment(failed)) {
    std::string name = entry->path().filename();
    if (ends_in_any_case(name, ".tar") && !name.starts_with('.')) names.push_back(std::move(name));
  }
  if (failed) fail_on_file("list", folder, failed.value());
  std::ranges::sort(names);
  return names;
}

bool speaks_for(const std::string& file, const std::string& shard) {
  struct stat name{};
  struct stat target{};
  struct stat tar{};
  if (::lstat(file.c_str(), &name) != 0 || ::stat(file.c_str(), &target) != 0 || ::stat(shard.c_str(), &tar) != 0)
    return false;
  const auto is_trusted = [&](uid_t owner) { return owner == tar.st_uid || owner == ::geteuid() || owner == 0; };
  return S_ISREG(target.st_mode) && is_trusted(name.st_uid) && is_trusted(target.st_uid);
}

std::vector<std::string> find_shards(const std::vector<std::string>& patterns) {
  std::vector<std::string> shards;
  std::error_code failed;
  for (const std::string& pattern : patterns) {
    if (pattern.find("://") != std::string::npos || pattern.starts_with("pipe:")) {
      throw Error("cannot read {}: shards must be files; download them, or mount their storage", pattern);
    }
    std::vector<std::string> expanded;
    fs::exists(pattern, failed) ? expanded.push_back(pattern) : expand_braces(pattern, expanded);
    for (const std::string& path : expanded) {
      const std::vector<std::string> matches = fs::exists(path, failed) ? std::vector{path} : matches_of(path);
      if (matches.empty()) fail_on_file("find", path, ENOENT);
      for (const std::string& match : matches) add_shards(match, shards);
    }
  }
  if (shards.empty()) throw Error("no shards were named");
  return shards;
}

}  // namespace stoker::dataset
