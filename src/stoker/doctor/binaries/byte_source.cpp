#include "stoker/doctor/binaries/byte_source.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "stoker/base/error.h"
#include "stoker/base/file.h"
#include "stoker/base/shortage.h"
#include "stoker/base/unique_fd.h"

namespace stoker::binaries {
namespace {

Error system_error() {
  throw_if_shortage(errno);
  return Error("it cannot be read: {}", std::generic_category().message(errno));
}

class FileSource final : public ByteSource {
 public:
  FileSource(UniqueFd fd, std::uint64_t size) : fd_(std::move(fd)), size_(size) {}

  std::uint64_t size() const override { return size_; }

 private:
  void fill(std::uint64_t offset, std::string& bytes) override {
    const std::optional<std::size_t> filled = read_at(fd_.get(), offset, bytes.data(), bytes.size());
    if (!filled) throw system_error();
    if (*filled < bytes.size()) throw Error("it shrank while it was being read");
  }

  UniqueFd fd_;
  std::uint64_t size_;
};

}  // namespace

void ByteSource::require(std::uint64_t offset, std::uint64_t length, std::string_view what) const {
  if (offset > size() || length > size() - offset) {
    throw Error("it is truncated or corrupt: {} lies beyond its {} bytes", what, size());
  }
}

std::string ByteSource::read(std::uint64_t offset, std::uint64_t length, std::string_view what) {
  require(offset, length, what);
  std::string bytes(length, '\0');
  fill(offset, bytes);
  return bytes;
}

std::unique_ptr<ByteSource> open_file(const std::string& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  UniqueFd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!fd || ::fstat(fd.get(), &status) != 0) throw system_error();
  if (!S_ISREG(status.st_mode)) throw Error("it is not a regular file");
  // Headers lie far apart, and read-ahead would fetch the gigabytes between them.
  ::posix_fadvise(fd.get(), 0, 0, POSIX_FADV_RANDOM);
  return std::make_unique<FileSource>(std::move(fd), status.st_size);
}

}  // namespace stoker::binaries
