#pragma once

#include <sys/mman.h>

#include <stdexcept>
#include <string>
#include <string_view>

#include "stoker/base/file.h"
#include "stoker/base/unique_fd.h"

namespace stoker::test {

// A file that is on no disk, and has a path all the same.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view contents = {}) : fd_(::memfd_create("stoker-test", MFD_CLOEXEC)) {
    if (!fd_ || !write_all(fd_.get(), contents)) throw std::runtime_error("cannot make a file in memory");
  }

  int fd() const { return fd_.get(); }
  std::string path() const { return "/proc/self/fd/" + std::to_string(fd()); }

 private:
  UniqueFd fd_;
};

}  // namespace stoker::test
