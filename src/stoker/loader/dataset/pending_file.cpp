#include "stoker/loader/dataset/pending_file.h"

#include <fcntl.h>

#include <cerrno>
#include <cstdio>

#include "stoker/base/error.h"
#include "stoker/base/file.h"
#include "stoker/loader/dataset/descriptors.h"

namespace stoker::dataset {

PendingFile::PendingFile(std::string temporary, std::string path)
    : temporary_(std::move(temporary)), path_(std::move(path)) {
  ::unlink(temporary_.c_str());
  fd_.reset(::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!fd_) fail_on_file("write", path_, errno);
}

PendingFile::~PendingFile() { ::unlink(temporary_.c_str()); }

void PendingFile::write(std::string_view bytes) {
  if (!write_all(fd_.get(), bytes)) fail_on_file("write", path_, errno);
}

void PendingFile::commit() {
  // A network mount may report a full disk only now.
  const bool is_synced = ::fdatasync(fd_.get()) == 0 || errno == EINVAL;
  if (!is_synced || ::close(fd_.release()) != 0 || std::rename(temporary_.c_str(), path_.c_str()) != 0) {
    fail_on_file("write", path_, errno);
  }
}

}  // namespace stoker::dataset
