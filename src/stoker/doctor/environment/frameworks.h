#pragma once

#include <optional>
#include <string>
#include <vector>

#include "stoker/doctor/binaries/cuda_releases.h"
#include "stoker/doctor/environment/tree.h"

namespace stoker::environment {

enum class Backend : std::uint8_t { kCuda, kCpu, kRocm };

struct Framework {
  std::string package;  // "torch"
  std::string title;    // "PyTorch"
  std::string version;
  std::string path;
  Backend backend = Backend::kCpu;
  std::string cuda;   // the release that built it, as exactly as it says: "12.8", "12" or empty
  std::string cudnn;  // the same
  // The top-level folders that hold its libraries.
  std::vector<std::string> folders;

  std::optional<int> cuda_major() const;
};

// Reads the files in which frameworks describe their builds, as text.
std::vector<Framework> find_frameworks(const Tree& tree);

// What Python source gives `key` in an assignment, a dict or a list of pairs, without its quotes.
std::optional<std::string> python_value(std::string_view source, std::string_view key);

}  // namespace stoker::environment
