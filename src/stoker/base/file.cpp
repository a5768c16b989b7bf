#include "stoker/base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "stoker/base/clock.h"
#include "stoker/base/error.h"
#include "stoker/base/unique_fd.h"

namespace stoker {
namespace {

// The same mode can let more people in under another owner, group or access list, so then only the owner's bits count.
void take_permissions(int fd, const std::string& replaced) {
  struct stat old{};
  if (::stat(replaced.c_str(), &old) != 0 || old.st_uid != ::geteuid()) return;
  constexpr const char* kAccessList = "system.posix_acl_access";
  const bool has_list =
      ::getxattr(replaced.c_str(), kAccessList, nullptr, 0) > 0 || ::fgetxattr(fd, kAccessList, nullptr, 0) > 0;
  const bool means_the_same = !has_list && ::fchown(fd, static_cast<uid_t>(-1), old.st_gid) == 0;
  ::fchmod(fd, old.st_mode & (means_the_same ? 0666 : 0600));
}

}  // namespace

std::optional<std::string> try_read_file(const std::string& path, std::size_t max_bytes) {
  const UniqueFd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) return std::nullopt;
  std::string text;
  std::array<char, 16384> chunk;
  while (text.size() < max_bytes) {
    const ssize_t count = ::read(fd.get(), chunk.data(), std::min(chunk.size(), max_bytes - text.size()));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return std::nullopt;
    if (count > 0) text.append(chunk.data(), count);
  }
  return text;
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

std::optional<std::size_t> read_at(int fd, std::uint64_t offset, void* out, std::size_t size) {
  std::size_t filled = 0;
  while (filled < size) {
    const ssize_t count =
        ::pread(fd, static_cast<char*>(out) + filled, size - filled, static_cast<off_t>(offset + filled));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return std::nullopt;
    if (count > 0) filled += count;
  }
  return filled;
}

bool is_stream(const std::string& path) {
  // /dev/stdout may lead to a regular file, which the shell holds open: renaming over it would lose its other output.
  if (path.starts_with("/dev/std") || path.starts_with("/dev/fd/")) return true;
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
}

void write_file_atomically(const std::string& path, std::string_view contents) {
  // In a shared folder, another user's link could aim the write at any file of ours, and their pipe could read it.
  struct stat named{};
  if (::lstat(path.c_str(), &named) == 0 && (S_ISLNK(named.st_mode) || S_ISFIFO(named.st_mode)) &&
      named.st_uid != ::geteuid() && named.st_uid != 0) {
    throw FileError("write through another user's link or pipe", path, EACCES);
  }
  if (path == "/dev/stdout" || path == "/dev/stderr") {
    // Opened anew, a file would have a second position, and a socket would refuse.
    if (!write_all(path == "/dev/stdout" ? STDOUT_FILENO : STDERR_FILENO, contents))
      throw FileError("write", path, errno);
    return;
  }
  if (is_stream(path)) {
    // Without O_NONBLOCK, opening a pipe that nobody reads would wait for ever.
    const UniqueFd fd(::open(path.c_str(), O_WRONLY | O_APPEND | O_NONBLOCK | O_CLOEXEC));
    if (!fd || ::fcntl(fd.get(), F_SETFL, O_APPEND) != 0 || !write_all(fd.get(), contents))
      throw FileError("write", path, errno);
    return;
  }
  std::error_code unresolved;
  const auto resolved = std::filesystem::canonical(path, unresolved);
  const std::string target = unresolved ? path : resolved.string();
  const std::string temporary = fmt::format("{}.{}-{}.tmp", target, ::getpid(), monotonic_ns());
  UniqueFd fd(::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!fd) throw FileError("write", path, errno);
  take_permissions(fd.get(), target);
  if (!write_all(fd.get(), contents) || ::close(fd.release()) != 0 ||
      std::rename(temporary.c_str(), target.c_str()) != 0) {
    const int error_number = errno;
    ::unlink(temporary.c_str());
    throw FileError("write", path, error_number);
  }
}

}  // namespace stoker
