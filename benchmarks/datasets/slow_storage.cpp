// For LD_PRELOAD: stands in for a network mount. While SLOW_STORAGE names a folder, each open of a file in it, and each
// read of such a file, takes 5 ms longer.

#include <dlfcn.h>
#include <linux/fcntl.h>
#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstdarg>
#include <cstdlib>
#include <ctime>
#include <string_view>

namespace {

std::array<std::atomic<bool>, 65536> is_slow;

bool is_tracked(int fd) { return fd >= 0 && static_cast<std::size_t>(fd) < is_slow.size(); }

void round_trip() {
  timespec left{0, 5'000'000};
  while (::nanosleep(&left, &left) != 0) {
  }
}

template <typename Function>
Function* real(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

}  // namespace

extern "C" {

int open(const char* path, int flags, ...) {
  static const auto next = real<int(const char*, int, ...)>("open");
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  const char* folder = std::getenv("SLOW_STORAGE");
  const bool slow = folder != nullptr && std::string_view(path).starts_with(folder);
  if (slow) round_trip();
  const int fd = next(path, flags, mode);
  if (is_tracked(fd)) is_slow[fd] = slow;
  return fd;
}

int close(int fd) {
  static const auto next = real<int(int)>("close");
  if (is_tracked(fd)) is_slow[fd] = false;
  return next(fd);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones.
ssize_t read(int fd, void* into, size_t size) {
  static const auto next = real<ssize_t(int, void*, size_t)>("read");
  if (is_tracked(fd) && is_slow[fd]) round_trip();
  return next(fd, into, size);
}

ssize_t pread(int fd, void* into, size_t size, off_t offset) {
  static const auto next = real<ssize_t(int, void*, size_t, off_t)>("pread");
  if (is_tracked(fd) && is_slow[fd]) round_trip();
  return next(fd, into, size, offset);
}

[[gnu::alias("open")]] int open64(const char* path, int flags, ...);
[[gnu::alias("pread")]] ssize_t pread64(int fd, void* into, size_t size, off_t offset);
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
}
