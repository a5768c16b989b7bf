#include "stoker/doctor/gpu/claim.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstddef>

#include "stoker/base/shortage.h"

namespace stoker::gpu {

// The claim is a name in the abstract socket namespace, which only one socket can have. Nothing listens on it.
std::optional<UniqueFd> try_claim(const std::string& uuid) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t length = 1 + ("stoker-pick/" + uuid).copy(address.sun_path + 1, sizeof address.sun_path - 1);
  UniqueFd socket(::socket(AF_UNIX, SOCK_STREAM, 0));
  if (!socket) throw_if_shortage(errno);
  if (::bind(socket.get(), reinterpret_cast<sockaddr*>(&address), offsetof(sockaddr_un, sun_path) + length) == 0) {
    return socket;
  }
  return errno == EADDRINUSE ? std::nullopt : std::optional(UniqueFd());
}

}  // namespace stoker::gpu
