#include "stoker/dataset/file_reader.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "stoker/base/unique_fd.h"

namespace stoker::dataset {

std::optional<std::span<const std::uint8_t>> read_file(const std::string& path, Scratch& memory) {
  const UniqueFd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!fd || ::fstat(fd.get(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size > kMaxFileBytes) return std::nullopt;
  std::uint8_t* data = memory.reserve(size);
  std::size_t filled = 0;
  while (filled < size) {
    const ssize_t count = ::read(fd.get(), data + filled, size - filled);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return std::nullopt;
    if (count > 0) filled += count;
  }
  return std::span<const std::uint8_t>(data, filled);
}

}  // namespace stoker::dataset
