#include "stoker/loader/dataset/index/folder_walk.h"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "stoker/base/parallel.h"
#include "stoker/loader/dataset/descriptors.h"
#include "stoker/loader/dataset/file_reader.h"
#include "stoker/loader/dataset/index/stamp.h"
#include "stoker/loader/dataset/left_out.h"
#include "stoker/loader/dataset/names.h"

namespace stoker::dataset {
namespace {

// Links inside linked folders multiply: thirty levels of two would give a billion folders.
constexpr int kMostWaysToFolder = 1000;

struct Folder {
  std::string path;  // From the root, whose own is empty.
  const Folder* parent = nullptr;
  bool is_link = false;
  bool is_below_link = false;
  bool has_times = true;
  std::pair<dev_t, ino_t> identity;
  std::uint64_t stamp = kMissingStamp;
  std::string files;  // Their names in order, each followed by a zero byte.
};

// What one folder holds, besides its files.
struct Listing {
  std::vector<Folder> subfolders;
  std::vector<LeftOut> left_out;
  std::vector<std::string> dead_links;  // They may come to lead to a folder, without a change to this one.
  std::size_t files = 0;
};

enum Type { kFile, kFolder, kLinkToFolder, kDeadLink };

Type type_of(const dirent& entry, int folder) {
  if (entry.d_type != DT_LNK && entry.d_type != DT_UNKNOWN) return entry.d_type == DT_DIR ? kFolder : kFile;
  struct stat status{};
  if (::fstatat(folder, entry.d_name, &status, 0) != 0) {
    throw_if_shortage(errno);
    return kDeadLink;
  }
  if (!S_ISDIR(status.st_mode)) return kFile;
  const bool is_link = entry.d_type == DT_LNK ||
                       (::fstatat(folder, entry.d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(status.st_mode));
  return is_link ? kLinkToFolder : kFolder;
}

template <typename Visitor>
void for_each_name(std::string_view names, Visitor visitor) {
  while (!names.empty()) {
    const std::size_t size = names.find('\0');
    visitor(names.substr(0, size));
    names.remove_prefix(size + 1);
  }
}

std::string sorted(std::string_view names) {
  std::vector<std::string_view> views;
  for_each_name(names, [&](std::string_view name) { views.push_back(name); });
  sort_as_python(views);
  std::string joined;
  joined.reserve(names.size());
  for (const std::string_view name : views) joined.append(name.data(), name.size() + 1);
  return joined;
}

class Walk {
 public:
  Walk(const std::string& root, const FolderOptions& options) : root_(root), options_(options) {
    folders_.emplace_back();
  }

  void run(Progress& progress) {
    run_on_threads(
        kStorageThreads, [&](const Stop& stop) { read_folders(stop); },
        [&] {
          std::unique_lock lock(mutex_);
          const double share = static_cast<double>(finished_) / static_cast<double>(folders_.size());
          const std::uint64_t files = files_;
          lock.unlock();
          progress.update(files, share);
        });
  }

  About write(IndexWriter& writer, const Progress& progress) {
    About about{.labels = Labels::kClasses, .sources = std::move(dead_links_), .left_out = std::move(left_out_)};
    std::unordered_map<std::string_view, Folder*> by_path;
    std::unordered_map<std::string_view, std::vector<std::string_view>> by_class;
    std::vector<std::string_view> classes;
    for (Folder& folder : folders_) {
      about.sources.push_back({folder.path, folder.stamp});
      if (folder.parent == nullptr) continue;
      const std::string_view path = folder.path;
      by_path[path] = &folder;
      by_class[path.substr(0, path.find('/'))].push_back(path);
      if (folder.parent->parent == nullptr) classes.push_back(path);
    }
    sort_as_python(classes);
    Entry entry;
    for (const std::string_view name : classes) {
      const std::uint64_t before = writer.size();
      entry.label = static_cast<std::int64_t>(about.classes.size());
      sort_as_python(by_class[name]);
      for (const std::string_view path : by_class[name]) {
        entry.name.assign(path).append("/");
        for_each_name(std::exchange(by_path[path]->files, {}), [&](std::string_view file) {
          entry.name.resize(path.size() + 1);
          entry.name += file;
          writer.add(entry);
          if (writer.size() % (1 << 16) == 0) progress.poll();
        });
      }
      about.classes.push_back({std::string(name), writer.size() - before});
    }
    return about;
  }

 private:
  void read_folders(const Stop& stop) {
    std::unique_lock lock(mutex_);
    while (!stop && finished_ < folders_.size()) {
      if (started_ == folders_.size()) {
        changed_.wait_for(lock, std::chrono::milliseconds(50));
        continue;
      }
      Folder& folder = folders_[started_++];
      lock.unlock();
      Listing listing = read(folder, stop);
      lock.lock();
      for (Folder& subfolder : listing.subfolders) folders_.push_back(std::move(subfolder));
      for (LeftOut& each : listing.left_out) tally(left_out_, std::move(each));
      for (const std::string& name : listing.dead_links) {
        dead_links_.push_back({join_path(folder.path, name), kMissingStamp});
      }
      files_ += listing.files;
      if (++finished_ == folders_.size() || !listing.subfolders.empty()) changed_.notify_all();
    }
  }

  Listing read(Folder& folder, const Stop& stop) {
    const std::string path = folder.parent == nullptr ? root_ : join_path(root_, folder.path);
    const OpenTurn turn;
    const std::unique_ptr<DIR, int (*)(DIR*)> entries(::opendir(path.c_str()), ::closedir);
    if (!entries) {
      // Any other failure may pass, and an index that lacked the folder would outlast it.
      if (folder.parent == nullptr || (errno != EACCES && errno != ENOENT)) fail_on_file("list", path, errno);
      folder.stamp = stamp_of(path);
      return {.left_out = {{LeftOut::kUnreadableFolder, folder.path}}};
    }
    struct stat status{};
    if (::fstat(::dirfd(entries.get()), &status) != 0) fail_on_file("list", path, errno);
    folder.identity = {status.st_dev, status.st_ino};
    const bool is_same_mount = folder.parent != nullptr && folder.parent->identity.first == status.st_dev;
    folder.has_times = is_same_mount ? folder.parent->has_times : !may_keep_no_times(path, status);
    folder.stamp = folder.has_times ? settled_stamp(status) : time_stamp();
    if (folder.is_link) check_link(folder, path);

    Listing listing;
    std::string names;
    while (!stop) {
      errno = 0;
      const dirent* entry = ::readdir(entries.get());
      if (entry == nullptr && errno != 0) fail_on_file("list", path, errno);
      if (entry == nullptr) break;
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      const Type type = type_of(*entry, ::dirfd(entries.get()));
      if (type == kDeadLink) listing.dead_links.emplace_back(name);
      if (const std::optional<LeftOut::Reason> reason = why_left_out(folder, name, type)) {
        tally(listing.left_out, {*reason, join_path(folder.path, name)});
      } else if (type == kFolder || type == kLinkToFolder) {
        listing.subfolders.push_back(
            {join_path(folder.path, name), &folder, type == kLinkToFolder, folder.is_link || folder.is_below_link});
      } else {
        names.append(name.data(), name.size() + 1);
        ++listing.files;
      }
    }
    folder.files = sorted(names);
    return listing;
  }

  std::optional<LeftOut::Reason> why_left_out(const Folder& folder, std::string_view name, Type type) const {
    if (type == kFolder || type == kLinkToFolder) {
      return is_stray_folder(name) && !options_.keeps_strays ? std::optional(LeftOut::kStrayFolder) : std::nullopt;
    }
    const auto is_its = [&](const std::string& extension) { return ends_in_any_case(name, extension); };
    const bool is_wanted = options_.extensions.empty() || std::ranges::any_of(options_.extensions, is_its);
    if (is_wanted && is_apple_double(name) && !options_.keeps_strays) return LeftOut::kAppleDouble;
    if (is_wanted) return folder.parent == nullptr ? std::optional(LeftOut::kOutsideClasses) : std::nullopt;
    if (type == kDeadLink) return LeftOut::kDeadLink;
    return has_image_extension(name) ? LeftOut::kOtherFormat : LeftOut::kNoImage;
  }

  // Some file systems give all folders one inode number, so only a link can be the cause.
  void check_link(const Folder& link, const std::string& path) {
    for (const Folder* above = link.parent; above != nullptr; above = above->parent) {
      if (above->identity == link.identity) {
        throw Error("the link {} leads to a folder above it, so its images would repeat without end; remove it", path);
      }
    }
    if (!link.is_below_link) return;
    std::error_code failed;
    const std::string target = std::filesystem::canonical(path, failed);
    if (failed) fail_on_file("list", path, failed.value());
    const std::lock_guard lock(mutex_);
    if (++ways_to_folder_[target] > kMostWaysToFolder) {
      throw Error(
          "links inside linked folders, such as {}, lead to {} in more ways than the limit of 1,000; remove them, or "
          "name the images in a list",
          path, target);
    }
  }

  const std::string& root_;
  const FolderOptions& options_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Folder> folders_;
  std::vector<About::Named> dead_links_;
  std::vector<LeftOut> left_out_;
  std::unordered_map<std::string, int> ways_to_folder_;
  std::size_t started_ = 0;
  std::size_t finished_ = 0;
  std::uint64_t files_ = 0;
};

}  // namespace

About walk_folder(const std::string& root, const FolderOptions& options, IndexWriter& writer, Progress& progress) {
  progress.start("indexing", "files");
  Walk walk(root, options);
  walk.run(progress);
  About about = walk.write(writer, progress);
  progress.finish(writer.size());
  return about;
}

}  // namespace stoker::dataset
