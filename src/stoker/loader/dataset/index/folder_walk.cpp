#include "stoker/loader/dataset/index/folder_walk.h"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "stoker/base/parallel.h"
#include "stoker/loader/dataset/file_reader.h"
#include "stoker/loader/dataset/index/stamp.h"
#include "stoker/loader/dataset/names.h"
#include "stoker/loader/dataset/descriptors.h"

namespace stoker::dataset {
namespace {

struct Folder {
  std::string path;  // From the root, whose own is empty.
  const Folder* parent = nullptr;
  std::pair<dev_t, ino_t> identity;
  std::uint64_t stamp = kMissingStamp;
  std::string files;  // Their names in order, each followed by a zero byte.
};

// What one folder holds, besides its files.
struct Listing {
  std::vector<std::string> subfolders;
  std::vector<std::string> dead_links;  // They may come to lead to a folder, without a change to this one.
  std::size_t files = 0;
};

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
  Walk(const std::string& root, const std::vector<std::string>& extensions) : root_(root), extensions_(extensions) {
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
    About about{.labels = Labels::kClasses, .sources = std::move(dead_links_)};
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
      const Listing listing = read(folder, stop);
      lock.lock();
      for (const std::string& name : listing.subfolders) folders_.push_back({join_path(folder.path, name), &folder});
      for (const std::string& name : listing.dead_links) {
        dead_links_.push_back({join_path(folder.path, name), kMissingStamp});
      }
      files_ += listing.files;
      if (++finished_ == folders_.size() || !listing.subfolders.empty()) changed_.notify_all();
    }
  }

  Listing read(Folder& folder, const Stop& stop) const {
    const std::string path = folder.parent == nullptr ? root_ : join_path(root_, folder.path);
    const OpenTurn turn;
    const std::unique_ptr<DIR, int (*)(DIR*)> entries(::opendir(path.c_str()), ::closedir);
    if (!entries) {
      // Any other failure may pass, and an index that lacked the folder would outlast it.
      if (folder.parent == nullptr || (errno != EACCES && errno != ENOENT)) fail_on_file("list", path, errno);
      folder.stamp = stamp_of(path);
      return {};
    }
    struct stat status{};
    if (::fstat(::dirfd(entries.get()), &status) != 0) fail_on_file("list", path, errno);
    folder.stamp = settled_stamp(status);
    folder.identity = {status.st_dev, status.st_ino};
    refuse_loop(folder, path);

    Listing listing;
    std::string names;
    while (!stop) {
      errno = 0;
      const dirent* entry = ::readdir(entries.get());
      if (entry == nullptr && errno != 0) fail_on_file("list", path, errno);
      if (entry == nullptr) break;
      const std::string_view name = entry->d_name;
      bool is_folder = entry->d_type == DT_DIR;
      if (entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN) {
        const bool exists = ::fstatat(::dirfd(entries.get()), entry->d_name, &status, 0) == 0;
        if (!exists) throw_if_shortage(errno);
        if (!exists) listing.dead_links.emplace_back(name);
        is_folder = exists && S_ISDIR(status.st_mode);
      }
      if (is_folder) {
        if (name != "." && name != "..") listing.subfolders.emplace_back(name);
      } else if (folder.parent != nullptr && is_wanted(name)) {
        names.append(name.data(), name.size() + 1);
        ++listing.files;
      }
    }
    folder.files = sorted(names);
    return listing;
  }

  // Some file systems give all folders one inode number, so only a link can be the cause.
  static void refuse_loop(const Folder& folder, const std::string& path) {
    for (const Folder* above = folder.parent; above != nullptr; above = above->parent) {
      struct stat link{};
      if (above->identity == folder.identity && ::lstat(path.c_str(), &link) == 0 && S_ISLNK(link.st_mode)) {
        throw Error("the link {} leads to a folder above it, so its images would repeat without end; remove it", path);
      }
    }
  }

  bool is_wanted(std::string_view name) const {
    return extensions_.empty() ||
           std::ranges::any_of(extensions_, [&](const std::string& each) { return ends_in_any_case(name, each); });
  }

  const std::string& root_;
  const std::vector<std::string>& extensions_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Folder> folders_;
  std::vector<About::Named> dead_links_;
  std::size_t started_ = 0;
  std::size_t finished_ = 0;
  std::uint64_t files_ = 0;
};

}  // namespace

About walk_folder(const std::string& root, const std::vector<std::string>& extensions, IndexWriter& writer,
                  Progress& progress) {
  progress.start("indexing", "files");
  Walk walk(root, extensions);
  walk.run(progress);
  About about = walk.write(writer, progress);
  progress.finish(writer.size());
  return about;
}

}  // namespace stoker::dataset
