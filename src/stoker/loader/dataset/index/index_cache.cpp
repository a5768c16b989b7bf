#include "stoker/loader/dataset/index/index_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <thread>

#include "stoker/base/checksum.h"
#include "stoker/base/unique_fd.h"
#include "stoker/loader/dataset/cache_folder.h"
#include "stoker/loader/dataset/descriptors.h"

namespace stoker::dataset {
namespace {

// The kernel releases it when its holder dies. On a file system without locks, everybody builds.
class BuildLock {
 public:
  BuildLock(const std::string& path, Progress& progress)
      : fd_(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)) {
    constexpr int kTriesBeforeNote = 200;
    for (int tries = 0; fd_ && ::flock(fd_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; ++tries) {
      if (tries == kTriesBeforeNote) progress.note("waiting for another process, which is indexing the same dataset");
      progress.poll();
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
  BuildLock(const BuildLock&) = delete;
  BuildLock& operator=(const BuildLock&) = delete;
  // Closing would not be enough if a child had been forked meanwhile.
  ~BuildLock() { ::flock(fd_.get(), LOCK_UN); }

 private:
  UniqueFd fd_;
};

std::unique_ptr<Index> open_if_usable(const std::string& path, const IndexRecipe& recipe) {
  try {
    std::unique_ptr<Index> index = Index::open(path);
    return index->kind() == recipe.kind && recipe.is_usable(*index) ? std::move(index) : nullptr;
  } catch (const Error&) {
    return nullptr;
  }
}

std::unique_ptr<Index> build_into(const UniqueFd& fd, const std::string& path, const IndexRecipe& recipe) {
  if (!fd) throw_if_shortage(errno);
  if (!fd) throw IndexWriteError("write", path, errno);
  IndexWriter writer(fd.get(), path, recipe.kind);
  writer.finish(recipe.build(writer));
  return std::make_unique<Index>(fd.get(), path);
}

std::unique_ptr<Index> build_and_save(const std::string& path, const IndexRecipe& recipe) {
  // One name for each host: what a killed builder left is replaced, and some file systems lock only within a host.
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  const std::string temporary = fmt::format("{}.{:016x}.tmp", path, checksum(host.data()));
  ::unlink(temporary.c_str());
  try {
    std::unique_ptr<Index> index =
        build_into(UniqueFd(::open(temporary.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600)), path, recipe);
    // If this fails, the mapping still serves this process.
    if (std::rename(temporary.c_str(), path.c_str()) != 0) ::unlink(temporary.c_str());
    return index;
  } catch (const std::exception&) {
    ::unlink(temporary.c_str());
    throw;
  }
}

std::unique_ptr<Index> build_in_memory(const IndexRecipe& recipe) {
  return build_into(UniqueFd(::memfd_create("stoker-index", MFD_CLOEXEC)), "(in memory)", recipe);
}

std::unique_ptr<Index> build_in_memory(const IndexRecipe& recipe, const Error& cause, Progress& progress) {
  progress.note(fmt::format("{}; the index is kept in memory, for this run only", cause.what()));
  return build_in_memory(recipe);
}

}  // namespace

std::unique_ptr<Index> cached_index(const IndexRecipe& recipe, Progress& progress) {
  if (!recipe.is_worth_a_folder && !existing_cache_folder()) return build_in_memory(recipe);
  std::string stem;
  try {
    stem = fmt::format("{}/{:016x}-v{}", cache_folder(), checksum(recipe.key), kIndexVersion);
  } catch (const Error& error) {
    return build_in_memory(recipe, error, progress);
  }
  const std::string path = stem + ".index";
  if (auto index = open_if_usable(path, recipe)) return index;
  const BuildLock lock(stem + ".lock", progress);
  if (auto index = open_if_usable(path, recipe)) return index;
  try {
    return build_and_save(path, recipe);
  } catch (const IndexWriteError& error) {
    return build_in_memory(recipe, error, progress);
  }
}

}  // namespace stoker::dataset
