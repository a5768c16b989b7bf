#include "stoker/loader/dataset/read_failure.h"

#include <sys/stat.h>

#include <cerrno>
#include <system_error>

#include "stoker/loader/dataset/descriptors.h"

namespace stoker::dataset {

std::string why_unreadable(const Location& location, int error_number) {
  throw_if_shortage(error_number);
  struct stat status{};
  if (::stat(location.path.c_str(), &status) != 0) return std::generic_category().message(errno);
  if (!S_ISREG(status.st_mode)) return "it is not a regular file";
  const auto bytes = static_cast<std::uint64_t>(status.st_size);
  if ((location.part ? location.part->size : bytes) > kMaxFileBytes) return "it is over 1 GiB";
  if (location.part && location.part->offset + location.part->size > bytes) return "the shard is cut short";
  if (error_number == EBADMSG) return "its checksum does not match: the shard is damaged";
  return std::generic_category().message(error_number);
}

}  // namespace stoker::dataset
