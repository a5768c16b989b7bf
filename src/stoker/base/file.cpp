#include "stoker/base/file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "stoker/base/clock.h"
#include "stoker/base/error.h"
#include "stoker/base/unique_fd.h"

namespace stoker {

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

void write_file_atomically(const std::string& path, std::string_view contents) {
  // In a shared folder, another user's link could aim the write at any file of ours, and their pipe could read it.
  struct stat named{};
  if (::lstat(path.c_str(), &named) == 0 && (S_ISLNK(named.st_mode) || S_ISFIFO(named.st_mode)) &&
      named.st_uid != ::geteuid() && named.st_uid != 0) {
    throw FileError("write through another user's link or pipe", path, EACCES);
  }
  // /dev/stdout may lead to a regular file, which the shell holds open: renaming over it would lose its other output.
  struct stat status{};
  const bool is_stream = path.starts_with("/dev/std") || path.starts_with("/dev/fd/");
  if (is_stream || (::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode))) {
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
  UniqueFd fd(::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!fd) throw FileError("write", path, errno);
  if (!write_all(fd.get(), contents) || ::close(fd.release()) != 0 ||
      std::rename(temporary.c_str(), target.c_str()) != 0) {
    const int error_number = errno;
    ::unlink(temporary.c_str());
    throw FileError("write", path, error_number);
  }
}

}  // namespace stoker
