#pragma once

#include <string>
#include <vector>

namespace stoker::cli {

struct EnvOptions {
  std::vector<std::string> paths;
  std::vector<std::string> gpus;
  std::string driver;
  bool json = false;
  bool list_all = false;
};

// Returns 0 only for `native`, or where there is no GPU to check against. Throws Error.
int env(const EnvOptions& options);

}  // namespace stoker::cli
