#pragma once

#include <string>
#include <vector>

#include "stoker/doctor/environment/variables.h"

// Where Python looks for packages and the dynamic linker for libraries, worked out without running either.
namespace stoker::environment {

// The folders that may hold the active Python environment, likeliest first.
std::vector<std::string> active_prefixes(const Variables& variables);

// The package folders of the environment at `prefix`, in the order of sys.path; none if it is not an environment.
// The user's own site folder and PYTHONPATH count only if it is the active one.
std::vector<std::string> package_folders(const std::string& prefix, bool is_active, const Variables& variables);

// The folders that /etc/ld.so.conf names, and the linker's defaults.
std::vector<std::string> system_library_folders(const std::string& root = "");

}  // namespace stoker::environment
