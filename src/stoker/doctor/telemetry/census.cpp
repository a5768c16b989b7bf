#include "stoker/doctor/telemetry/census.h"

#include <algorithm>
#include <array>
#include <set>

namespace stoker::telemetry {
namespace {

// An old interpreter may yet import a framework, as a notebook's kernel does. Any other program would have to call
// exec. Either is seen at once when it takes a GPU or starts workers.
constexpr int kLongestInterpreterPauseUpdates = 64;
constexpr int kLongestPauseUpdates = 1024;
// Importing any framework takes more than this.
constexpr std::int64_t kFrameworkResidentBytes = std::int64_t{64} << 20;

template <typename Entries>
auto* find_entry(Entries& entries, int pid) {
  const auto found = std::ranges::lower_bound(entries, pid, {}, [](const auto& entry) { return entry.pid; });
  return found != entries.end() && found->pid == pid ? &*found : nullptr;
}

}  // namespace

std::vector<std::string> frameworks_among(const std::vector<std::string>& libraries) {
  constexpr std::array<std::array<const char*, 2>, 5> kMarks{{{"torch", "/libtorch"},
                                                              {"tensorflow", "/libtensorflow_"},
                                                              {"jax", "/jaxlib/"},
                                                              {"paddle", "/libpaddle"},
                                                              {"paddle", "/paddle/fluid/core"}}};
  std::vector<std::string> frameworks;
  for (const auto& mark : kMarks) {
    const auto has_mark = [&](const std::string& path) { return path.find(mark[1]) != std::string::npos; };
    if (std::ranges::any_of(libraries, has_mark)) frameworks.emplace_back(mark[0]);
  }
  return frameworks;
}

void Census::update(bool find_trainers) {
  take_in(processes_.update(proc_), find_trainers);
  is_first_update_ = false;
  training_.clear();
  for (Entry& entry : entries_) {
    if (find_trainers && entry.updates_to_wait-- == 0) read(entry, find_trainers);
    if (entry.trains) training_.push_back(entry.pid);
  }
}

// Drops the processes that have ended, and reads the new ones.
void Census::take_in(const std::vector<host::ProcessEntry>& listed, bool find_trainers) {
  const auto same = [](const Entry& entry, const host::ProcessEntry& process) {
    return entry.pid == process.pid && entry.inode == static_cast<std::uint32_t>(process.inode);
  };
  if (std::ranges::equal(entries_, listed, same)) return;
  std::vector<Entry> present;
  present.reserve(listed.size());
  auto known = entries_.begin();
  for (const host::ProcessEntry& process : listed) {
    while (known != entries_.end() && known->pid < process.pid) ++known;
    if (known != entries_.end() && same(*known, process)) {
      present.push_back(*known);
      continue;
    }
    Entry& entry = present.emplace_back(Entry{.pid = process.pid, .inode = static_cast<std::uint32_t>(process.inode)});
    read(entry, find_trainers);
    ++entry.updates_to_wait;  // This update counts too.
  }
  entries_ = std::move(present);
}

void Census::read(Entry& entry, bool find_trainers) const {
  entry.updates_to_wait = kLongestPauseUpdates;
  const auto stat = proc_.stat(entry.pid);
  if (!stat) {
    entry.trains = false;
    return;
  }
  entry.parent = stat->parent;
  const auto cpu_seconds = static_cast<float>(stat->user_seconds + stat->system_seconds);
  const bool large = stat->resident_bytes >= kFrameworkResidentBytes;
  const bool interpreter = stat->name.find("python") != std::string::npos || stat->name.starts_with("pt_");
  if (stat->name == kTorchWorkerName) {
    entry.trains = true;
  } else if (find_trainers && !entry.trains && large && interpreter && cpu_seconds != entry.cpu_seconds_when_mapped) {
    entry.cpu_seconds_when_mapped = cpu_seconds;
    entry.trains = !frameworks_among(proc_.mapped_libraries(entry.pid).value_or(std::vector<std::string>())).empty();
  }
  // What was there before the first update is not new. The pid spreads those processes' turns evenly.
  const bool settled = is_first_update_ && !(interpreter && large);
  const int longest = interpreter ? kLongestInterpreterPauseUpdates : kLongestPauseUpdates;
  entry.updates_to_wait = static_cast<std::int16_t>(settled ? entry.pid % longest : entry.pause_updates - 1);
  entry.pause_updates = static_cast<std::int16_t>(settled ? longest : std::min(2 * entry.pause_updates, longest));
}

void Census::note(int pid, const host::ProcessStat& stat) {
  Entry* const entry = find_entry(entries_, pid);
  if (entry == nullptr) return;
  entry->parent = stat.parent;
  entry->trains = entry->trains || stat.name == kTorchWorkerName;
}

void Census::note_ended(int pid) {
  if (Entry* const entry = find_entry(entries_, pid)) *entry = {.pid = pid, .inode = entry->inode};
}

int Census::parent(int pid) const {
  const Entry* const entry = find_entry(entries_, pid);
  return entry == nullptr ? 0 : entry->parent;
}

std::vector<int> Census::with_descendants(const std::vector<int>& roots) const {
  std::set<int> found;
  for (const int root : roots) {
    if (find_entry(entries_, root) != nullptr) found.insert(root);
  }
  // A child mostly has a higher pid than its parent, so the first pass finds nearly all.
  for (std::size_t known = 0; known < found.size();) {
    known = found.size();
    int outsider = 0;  // Siblings come in runs.
    for (const Entry& entry : entries_) {
      if (entry.parent == outsider) continue;
      if (found.contains(entry.parent)) {
        found.insert(entry.pid);
      } else {
        outsider = entry.parent;
      }
    }
  }
  return {found.begin(), found.end()};
}

}  // namespace stoker::telemetry
