#include "stoker/host/process_list.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "stoker/base/file.h"
#include "stoker/host/fields.h"

namespace stoker::host {
namespace {

// A look-up costs about as much as listing this many processes.
constexpr int kListedPerLookUp = 8;
// A process gets its pid a moment before it shows in /proc, so the latest few are looked up again.
constexpr int kPidsToRepeat = 4;

}  // namespace

const std::vector<ProcessEntry>& ProcessList::update(const ProcFs& proc) {
  const std::string text = try_read_file(proc.root() + "/proc/sys/kernel/ns_last_pid", 32).value_or("");
  const std::optional<int> before = std::exchange(last_pid_, parse_integer<int>(text));
  const bool are_few = before && last_pid_ >= before && *last_pid_ - *before < std::ssize(entries_) / kListedPerLookUp;
  if (!are_few || ++updates_since_listing_ >= kUpdatesPerListing) {
    updates_since_listing_ = 0;
    return entries_ = proc.processes();
  }
  for (int pid = *before + 1 - kPidsToRepeat; pid <= *last_pid_; ++pid) look_up(proc, pid);
  return entries_;
}

void ProcessList::look_up(const ProcFs& proc, int pid) {
  struct stat folder{};
  if (::stat(fmt::format("{}/proc/{}", proc.root(), pid).c_str(), &folder) != 0) return;
  auto place = std::ranges::lower_bound(entries_, pid, {}, &ProcessEntry::pid);
  if (place != entries_.end() && place->pid == pid) {
    if (place->inode == folder.st_ino) return;
    place = entries_.erase(place);
  }
  // Threads take their ids from the same numbers, and have folders that a listing leaves out.
  if (find_integer(proc.read(pid, "status").value_or(""), "Tgid:") == pid) {
    entries_.insert(place, {pid, folder.st_ino});
  }
}

}  // namespace stoker::host
