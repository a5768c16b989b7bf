#include "stoker/loader/dataset/read_failure.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <system_error>

namespace stoker::dataset {

std::string why_unreadable(const Location& location) {
  const UniqueFd fd(::open(location.path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat status{};
  if (!fd || ::fstat(fd.get(), &status) != 0) return std::generic_category().message(errno);
  if (!S_ISREG(status.st_mode)) return "it is not a regular file";
  const auto bytes = static_cast<std::uint64_t>(status.st_size);
  if ((location.part ? location.part->size : bytes) > kMaxFileBytes) return "it is over 1 GiB";
  if (location.part && location.part->offset + location.part->size > bytes) return "the shard is cut short";
  if (location.part && location.part->checksum) return "its checksum does not match: the shard is damaged";
  return "reading it fails";
}

}  // namespace stoker::dataset
