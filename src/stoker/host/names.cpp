#include "stoker/host/names.h"

#include <pwd.h>
#include <unistd.h>

#include <array>

#include "stoker/base/shortage.h"

namespace stoker::host {

std::string user_name(unsigned uid) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 16384> strings;
  throw_if_shortage(::getpwuid_r(uid, &entry, strings.data(), strings.size(), &found));
  return found != nullptr ? found->pw_name : std::to_string(uid);
}

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace stoker::host
