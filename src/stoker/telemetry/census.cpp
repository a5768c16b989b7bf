#include "stoker/telemetry/census.h"

#include <algorithm>
#include <array>
#include <unordered_set>

namespace stoker::telemetry {
namespace {

constexpr int kLongestPauseUpdates = 64;
// Importing any framework takes more than this.
constexpr std::int64_t kFrameworkResidentBytes = std::int64_t{64} << 20;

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
  ++updates_;
  training_.clear();
  for (const auto& [pid, inode] : processes_.update(proc_)) {
    Entry& entry = entries_[pid];
    const bool is_new = entry.seen_update == 0 || entry.inode != inode;
    if (is_new) entry = {.inode = inode};
    if (is_new || (find_trainers && updates_ >= entry.next_update)) read(pid, entry, find_trainers);
    entry.seen_update = updates_;
    if (entry.trains) training_.push_back(pid);
  }
  std::erase_if(entries_, [&](const auto& pair) { return pair.second.seen_update != updates_; });
}

void Census::read(int pid, Entry& entry, bool find_trainers) {
  const auto stat = proc_.stat(pid);
  if (!stat) return;
  entry.parent = stat->parent;
  const double cpu_seconds = stat->user_seconds + stat->system_seconds;
  const bool large = stat->resident_bytes >= kFrameworkResidentBytes;
  const bool interpreter = stat->name.find("python") != std::string::npos || stat->name.starts_with("pt_");
  if (stat->name == kTorchWorkerName) {
    entry.trains = true;
  } else if (find_trainers && !entry.trains && large && interpreter && cpu_seconds != entry.cpu_seconds_when_mapped) {
    entry.cpu_seconds_when_mapped = cpu_seconds;
    entry.trains = !frameworks_among(proc_.mapped_libraries(pid).value_or(std::vector<std::string>())).empty();
  }
  // What was there before the first update is not new. The pid spreads those processes' turns evenly.
  const bool settled = updates_ == 1 && !(interpreter && large);
  entry.next_update = updates_ + (settled ? 1 + pid % kLongestPauseUpdates : entry.pause_updates);
  entry.pause_updates = settled ? kLongestPauseUpdates : std::min(2 * entry.pause_updates, kLongestPauseUpdates);
}

void Census::note(int pid, const host::ProcessStat& stat) {
  const auto found = entries_.find(pid);
  if (found == entries_.end()) return;
  found->second.parent = stat.parent;
  found->second.trains = found->second.trains || stat.name == kTorchWorkerName;
}

int Census::parent(int pid) const {
  const auto found = entries_.find(pid);
  return found == entries_.end() ? 0 : found->second.parent;
}

std::vector<int> Census::with_descendants(const std::vector<int>& roots) const {
  std::vector<std::pair<int, int>> children;  // (parent, child)
  children.reserve(entries_.size());
  for (const auto& [pid, entry] : entries_) children.emplace_back(entry.parent, pid);
  std::ranges::sort(children);

  std::vector<int> found;
  std::unordered_set<int> seen;
  for (const int root : roots) {
    if (entries_.contains(root) && seen.insert(root).second) found.push_back(root);
  }
  for (std::size_t next = 0; next < found.size(); ++next) {
    for (const auto& [parent, child] :
         std::ranges::equal_range(children, found[next], {}, &std::pair<int, int>::first)) {
      if (seen.insert(child).second) found.push_back(child);
    }
  }
  return found;
}

}  // namespace stoker::telemetry
