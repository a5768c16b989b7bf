#include "stoker/doctor/environment/tree.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "stoker/base/error.h"
#include "stoker/base/shortage.h"
#include "stoker/doctor/binaries/zip.h"

namespace stoker::environment {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostTextBytes = 64 << 10;

class Folder final : public Tree {
 public:
  explicit Folder(const std::string& path) : root_(path) {}

  std::string path_of(const std::string& name) const override { return real_path(root_ / name); }

  std::vector<std::string> top_level() const override { return list_folder(root_); }

  std::optional<std::string> read_text(const std::string& name) const override {
    std::error_code absent;
    return fs::is_regular_file(root_ / name, absent) ? read_if_present(root_ / name, kMostTextBytes) : std::nullopt;
  }

  std::vector<std::string> libraries_under(const std::string& folder) const override {
    std::vector<std::string> names;
    std::error_code error;
    fs::recursive_directory_iterator entry(root_ / folder, fs::directory_options::skip_permission_denied, error);
    for (; !error && entry != fs::end(entry); entry.increment(error)) {
      const std::string name = entry->path().filename();
      // Headers are most of a framework's files. Stubs are for linking against, and never run.
      if (name == "include" || name == "__pycache__" || name == "stubs") entry.disable_recursion_pending();
      std::error_code dangling;
      // A closed folder may hide libraries, so it is listed as one that cannot be read.
      const bool is_closed = entry.recursion_pending() && !entry->is_symlink(dangling) &&
                             entry->is_directory(dangling) && ::access(entry->path().c_str(), R_OK | X_OK) != 0;
      if (is_closed || (is_library_name(name) && entry->is_regular_file(dangling))) {
        names.push_back(entry->path().lexically_relative(root_));
      }
    }
    throw_if_shortage(error.value());
    if (error && error != std::errc::no_such_file_or_directory && error != std::errc::not_a_directory)
      throw FileError("list all of", root_ / folder, error.value());
    std::ranges::sort(names);
    return names;
  }

  binaries::Library read_library(const std::string& name) const override {
    return binaries::read_library(path_of(name));
  }

 private:
  fs::path root_;
};

class Wheel final : public Tree {
 public:
  explicit Wheel(const std::string& path) : path_(path), archive_(binaries::open_file(path)) {
    for (const auto& member : archive_.members()) members_[member.name] = &member;
  }

  std::string path_of(const std::string& name) const override { return path_ + "/" + name; }

  std::vector<std::string> top_level() const override {
    std::set<std::string> names;
    for (const auto& [name, member] : members_) names.insert(name.substr(0, name.find('/')));
    return {names.begin(), names.end()};
  }

  std::optional<std::string> read_text(const std::string& name) const override {
    if (!members_.contains(name)) return std::nullopt;
    const auto file = archive_.open(*members_.at(name));
    return file->read(0, std::min<std::uint64_t>(file->size(), kMostTextBytes), name);
  }

  std::vector<std::string> libraries_under(const std::string& folder) const override {
    std::vector<std::string> names;
    for (const auto& [name, member] : members_) {
      if ((folder.empty() || name.starts_with(folder + "/")) && is_library_name(name)) names.push_back(name);
    }
    return names;
  }

  binaries::Library read_library(const std::string& name) const override {
    return binaries::read_library(path_of(name), [&] { return archive_.open(*members_.at(name)); });
  }

 private:
  std::string path_;
  binaries::ZipArchive archive_;
  std::map<std::string, const binaries::ZipArchive::Member*> members_;
};

}  // namespace

std::unique_ptr<Tree> open_folder(const std::string& path) { return std::make_unique<Folder>(path); }

std::unique_ptr<Tree> open_wheel(const std::string& path) { return std::make_unique<Wheel>(path); }

bool is_library_name(std::string_view name) {
  const std::size_t suffix = name.rfind(".so");
  return suffix != std::string_view::npos &&
         name.find_first_not_of(".0123456789", suffix + 3) == std::string_view::npos;
}

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(path, error); !error && entry != fs::end(entry); entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  throw_if_shortage(error.value());
  std::ranges::sort(names);
  return names;
}

std::string real_path(const std::string& path) {
  std::error_code unresolved;
  const fs::path resolved = fs::canonical(path, unresolved);
  throw_if_shortage(unresolved.value());
  return unresolved ? path : resolved.string();
}

bool exists(const std::string& path) {
  std::error_code unknown;
  return fs::exists(path, unknown);
}

}  // namespace stoker::environment
