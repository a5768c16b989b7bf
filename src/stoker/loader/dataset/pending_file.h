#pragma once

#include <string>
#include <string_view>

#include "stoker/base/unique_fd.h"

namespace stoker::dataset {

// A file that gets its name only once it is whole and on the disk. Until then, destroying this removes it.
class PendingFile {
 public:
  PendingFile(std::string temporary, std::string path);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  int fd() const { return fd_.get(); }
  void write(std::string_view bytes);
  void commit();

 private:
  std::string temporary_;
  std::string path_;
  UniqueFd fd_;
};

}  // namespace stoker::dataset
