#pragma once

#include <string>

namespace stoker::host {

// The login name, or the number where the user has none, as in many containers. May ask a directory service.
std::string user_name(unsigned uid);

std::string host_name();

}  // namespace stoker::host
