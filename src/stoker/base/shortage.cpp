#include "stoker/base/shortage.h"

#include <cerrno>

#include "stoker/base/file.h"

namespace stoker {
namespace {

const char* explain(int error_number) {
  if (error_number == EMFILE) return "too many open files, and no file is at fault; raise `ulimit -n`";
  if (error_number == ENFILE)
    return "too many open files on this machine, and no file is at fault; end a program that holds many";
  return "out of memory, and no file is at fault; free some, or raise `ulimit -v` or the job's limit";
}

}  // namespace

Shortage::Shortage(int error_number) : std::runtime_error(explain(error_number)), error_number_(error_number) {}

void throw_if_shortage(int error_number) {
  if (error_number == EMFILE || error_number == ENFILE || error_number == ENOMEM) throw Shortage(error_number);
}

std::optional<std::string> read_if_present(const std::string& path, std::size_t max_bytes) {
  auto text = try_read_file(path, max_bytes);
  if (!text) throw_if_shortage(errno);
  return text;
}

}  // namespace stoker
