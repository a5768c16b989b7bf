#include "stoker/loader/dataset/index/stamp.h"

#include <sys/vfs.h>

#include <chrono>
#include <thread>

#include "stoker/base/keyed_random.h"

namespace stoker::dataset {
namespace {

// The inode's number is left out, since some network file systems make up a new one for each mount.
std::uint64_t stamp_of(const struct stat& status) {
  std::uint64_t stamp = status.st_size;
  for (const timespec& time : {status.st_mtim, status.st_ctim}) {
    stamp = KeyedRandom::derive(KeyedRandom::derive(stamp, time.tv_sec), time.tv_nsec);
  }
  return stamp | 1;
}

}  // namespace

std::uint64_t stamp_of(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? stamp_of(status) : kMissingStamp;
}

std::uint64_t settled_stamp(const struct stat& status) {
  using Seconds = std::chrono::duration<double>;
  const double tick = status.st_ctim.tv_nsec == 0 ? 1.02 : 0.02;
  const double changed =
      static_cast<double>(status.st_ctim.tv_sec) + 1e-9 * static_cast<double>(status.st_ctim.tv_nsec);
  const double age = Seconds(std::chrono::system_clock::now().time_since_epoch()).count() - changed;
  if (age > -tick && age < tick) std::this_thread::sleep_for(Seconds(tick - age));
  return stamp_of(status);
}

bool may_keep_no_times(const std::string& path, const struct stat& folder) {
  constexpr unsigned kFuseMagic = 0x65735546;
  constexpr time_t k1990 = 631'152'000;
  // No program can set a time of change, so an ancient one is made up.
  if (folder.st_ctim.tv_sec < k1990 || (folder.st_size == 0 && folder.st_ctim.tv_nsec == 0)) return true;
  struct statfs mount{};
  return ::statfs(path.c_str(), &mount) == 0 && mount.f_type == kFuseMagic;
}

std::uint64_t time_stamp() {
  return 2 * static_cast<std::uint64_t>(std::chrono::system_clock::now().time_since_epoch().count());
}

bool still_holds(std::uint64_t stamp, const std::string& path, std::uint64_t asked) {
  if (stamp != kMissingStamp && stamp % 2 == 0) return asked <= stamp && stamp <= time_stamp();
  return stamp_of(path) == stamp;
}

}  // namespace stoker::dataset
