#include "stoker/cli/output.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>

#include "stoker/base/error.h"
#include "stoker/base/file.h"
#include "stoker/base/shortage.h"
#include "stoker/base/text.h"
#include "stoker/cli/exit_status.h"

namespace stoker::cli {
namespace {

// Keeps a closed stream's number from going to the next file that is opened. Using the stream still fails, and a
// program that is started finds it closed.
void reserve_standard_streams() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // A new descriptor gets the lowest free number, and one of this kind can be neither read nor written.
    if (::fcntl(fd, F_GETFD) < 0 && ::open("/", O_PATH | O_CLOEXEC) < 0) throw Shortage(errno);
  }
}

}  // namespace

void print_result(std::string_view text) {
  const auto failure = [] { return FileError("write to", "standard output", errno); };
  while (!text.empty()) {
    const ssize_t count = ::write(STDOUT_FILENO, text.data(), text.size());
    if (count >= 0) {
      text.remove_prefix(count);
    } else if (errno == EAGAIN) {  // Another program has left the pipe or terminal non-blocking.
      pollfd writable{STDOUT_FILENO, POLLOUT, 0};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      throw failure();
    }
  }
  // NFS tells of a full disk only when a descriptor is closed.
  if (const int copy = ::dup(STDOUT_FILENO); copy >= 0 && ::close(copy) != 0) throw failure();
}

void print(std::FILE* stream, std::string_view text) { write_all(::fileno(stream), text); }

void warn(std::string_view message) { print(stderr, "stoker: " + printable(message) + '\n'); }

int usage_error(std::string_view message) {
  warn(message);
  print(stderr, "Run with --help for more information.\n");
  return kUsageStatus;
}

int run_reporting_errors(const std::function<int()>& command) {
  try {
    reserve_standard_streams();
    return command();
  } catch (const std::bad_alloc&) {
    warn(Shortage(ENOMEM).what());
  } catch (const std::exception& error) {
    warn(error.what());
  }
  return kErrorStatus;
}

}  // namespace stoker::cli
