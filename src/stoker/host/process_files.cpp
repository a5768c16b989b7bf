#include "stoker/host/process_files.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace stoker::host {
namespace {

// The longest of these files is `stat`, with 52 numbers of up to 20 digits.
using Buffer = std::array<char, 2048>;

}  // namespace

UniqueFd ProcessFiles::open(std::string_view file) const {
  UniqueFd fd(::open(proc_->path(pid_, file).c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) proc_->note_failure(errno);
  return fd;
}

void ProcessFiles::keep_if_affordable(UniqueFd opened, UniqueFd& kept) const {
  // A new descriptor has the lowest free number, which so counts those that are open. Half are left for other uses.
  constexpr rlim_t kMostKept = 4096;
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const bool has_room = static_cast<rlim_t>(opened.get()) < std::min(limit.rlim_cur / 2, kMostKept);
  // Only the real /proc makes a file anew for each read.
  if (has_room && proc_->root().empty()) kept = std::move(opened);
}

std::string_view ProcessFiles::read(UniqueFd& kept, std::string_view file, std::span<char> buffer) const {
  UniqueFd opened = kept ? UniqueFd() : open(file);
  if (!kept && !opened) return {};
  const ssize_t size = ::pread(kept ? kept.get() : opened.get(), buffer.data(), buffer.size(), 0);
  if (size < 0) proc_->note_failure(errno);
  if (size <= 0) return {};
  if (opened) keep_if_affordable(std::move(opened), kept);
  return {buffer.data(), static_cast<std::size_t>(size)};
}

std::optional<ProcessStat> ProcessFiles::stat() {
  Buffer buffer;
  return parse_stat(read(stat_, "stat", buffer));
}

std::optional<SchedulerStat> ProcessFiles::main_thread() {
  Buffer buffer;
  return parse_schedstat(read(schedstat_, "schedstat", buffer));
}

std::string ProcessFiles::wait_channel() {
  Buffer buffer;
  const std::string_view name = read(wchan_, "wchan", buffer);
  return std::string(name == "0" ? "" : name);
}

std::optional<ProcessIo> ProcessFiles::io() {
  Buffer buffer;
  return parse_io(read(io_, "io", buffer));
}

std::optional<int> ProcessFiles::open_file_count() {
  // From Linux 6.2 on, the folder's size is the count. Before, it is 0, and the folder has to be listed.
  if (!descriptors_) {
    UniqueFd opened = open("fd");
    if (!opened) return std::nullopt;
    keep_if_affordable(std::move(opened), descriptors_);
  }
  struct stat folder{};
  if (descriptors_ && ::fstat(descriptors_.get(), &folder) == 0 && folder.st_size > 0) {
    return static_cast<int>(folder.st_size);
  }
  return proc_->open_file_count(pid_);
}

}  // namespace stoker::host
