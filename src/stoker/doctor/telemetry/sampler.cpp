#include "stoker/doctor/telemetry/sampler.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <set>

#include "stoker/doctor/telemetry/command_reader.h"
#include "stoker/doctor/telemetry/jobs.h"
#include "stoker/doctor/telemetry/usage.h"
#include "stoker/host/names.h"

namespace stoker::telemetry {
namespace {

// Far enough to find a launcher above a wrapper script.
constexpr int kAncestorsToRead = 2;

// Reading exact memory is costly, so it gets this share of one core; more while the machine's memory drains
// and no process's resident size shows why, which is how copy-on-write looks.
constexpr double kMemoryBudgetShare = 0.001;
constexpr double kWholeMachineMemoryBudgetShare = 0.0002;  // A monitor runs all day.
constexpr double kDrainingMemoryBudgetShare = 0.05;
constexpr std::int64_t kDrainingBytes = std::int64_t{64} << 20;
constexpr double kShortestMemoryPauseSeconds = 1.5;

}  // namespace

Sampler::Sampler(gpu::Source& gpu, Scope scope, const host::ProcFs& proc, std::function<double()> clock)
    : gpu_(gpu),
      scope_(std::move(scope)),
      proc_(proc.strict()),
      clock_(std::move(clock)),
      cgroups_(proc_),
      census_(proc_),
      machine_{.host_name = host::host_name(),
               .hides_processes = proc_.hides_processes(),
               .in_pid_namespace = proc_.in_pid_namespace()} {}

void Sampler::set_launched_command(const std::vector<std::string>& words) {
  const int pid = scope_.pids.at(0);
  readers_.try_emplace(pid, proc_, pid).first->second.keep_command(describe_typed(words));
}

Sample Sampler::take(std::vector<ProbeEvent> events) {
  census_.update(scope_.pids.empty());
  Sample sample{.scope = scope_, .machine = machine_, .gpu = gpu_.read(), .events = std::move(events)};
  sample.time_seconds = clock_();
  sample.unix_seconds = std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
  sample.machine.uptime_seconds = proc_.uptime_seconds();
  sample.machine.cpus = proc_.cpu_times();
  sample.machine.memory = proc_.machine_memory();
  read_processes(sample);
  return sample;
}

std::map<int, bool> Sampler::choose_processes(const Sample& sample) const {
  const bool whole_machine = scope_.pids.empty();
  std::map<int, bool> chosen;
  std::vector<int> roots = whole_machine ? census_.training_processes() : scope_.pids;
  for (const gpu::Card& card : sample.gpu.cards) {
    if (!card.processes) continue;
    for (const gpu::Process& process : *card.processes) {
      chosen.emplace(process.pid, false);
      if (whole_machine && !process.graphics_only) roots.push_back(process.pid);
    }
  }
  // A trainer stays in sight between its sets of workers, and if it leaves the family of the launched command.
  for (const ProbeEvent& event : sample.events) roots.push_back(event.pid);
  for (const auto& [pid, reader] : readers_) {
    if (reader.sample().runs_loop && (whole_machine || scope_.launched)) roots.push_back(pid);
  }
  for (const int pid : census_.with_descendants(roots)) chosen[pid] = true;
  if (scope_.launched) {
    chosen.erase(::getpid());  // Under stoker.watch(), the watcher is the job's child.
    return chosen;
  }
  for (int pid : roots) {
    for (int level = 0; level < kAncestorsToRead && (pid = census_.parent(pid)) != 0; ++level)
      chosen.emplace(pid, false);
  }
  return chosen;
}

void Sampler::read_processes(Sample& sample) {
  const std::map<int, bool> chosen = choose_processes(sample);
  std::erase_if(readers_, [&](const auto& pair) { return !chosen.contains(pair.first); });
  for (const auto& [pid, in_depth] : chosen) {
    ProcessReader& reader = readers_.try_emplace(pid, proc_, pid).first->second;
    if (reader.update(in_depth)) {
      census_.note(pid, reader.sample().stat);
      reader.sample().user = user_name(reader.sample().uid);
    } else {
      census_.note_ended(pid);
      readers_.erase(pid);
    }
  }
  for (const ProbeEvent& event : sample.events) {
    const auto found = readers_.find(event.pid);
    if (found == readers_.end()) continue;
    if (event.worker) found->second.sample().loads_data = true;
    if (!event.loaders.empty()) found->second.sample().runs_loop = true;
  }
  for (auto& [pid, reader] : readers_) {
    const ProcessSample& worker = reader.sample();
    const auto parent = worker.loads_data ? readers_.find(worker.stat.parent) : readers_.end();
    if (parent != readers_.end() && is_trainer_of(parent->second.sample(), worker)) {
      parent->second.sample().runs_loop = true;
    }
  }
  for (auto& [pid, reader] : readers_) {
    if (chosen.at(pid)) check_libraries(sample, reader);
  }
  read_memory_if_due(sample, chosen);
  read_cgroups(sample, chosen);
  sample.processes.reserve(readers_.size());
  for (auto& [pid, reader] : readers_) sample.processes.push_back(reader.sample());
}

void Sampler::read_memory_if_due(Sample& sample, const std::map<int, bool>& chosen) {
  std::int64_t room = sample.machine.memory ? sample.machine.memory->available_bytes : 0;
  std::int64_t worker_faults = 0;
  for (const auto& [pid, reader] : readers_) {
    if (reader.sample().loads_data) worker_faults += reader.sample().stat.page_faults;
    if (!reader.sample().loads_data) room += reader.sample().anonymous_bytes.value_or(0);
  }
  if (!last_memory_round_) {
    // Not in the first sample, which a screen is waiting for.
    last_memory_round_ = {.time_seconds = sample.time_seconds - kShortestMemoryPauseSeconds,
                          .unexplained_room_bytes = room,
                          .worker_faults = worker_faults};
    return;
  }
  // Each copied page is a fault in a worker. Without those, it is another job that takes the memory.
  const bool may_copy = std::abs(worker_faults - last_memory_round_->worker_faults) > kDrainingBytes / ::getpagesize();
  const bool draining = may_copy && last_memory_round_->unexplained_room_bytes - room > kDrainingBytes;
  if (!wants_exact_memory_ && !draining) return;
  const double usual_share = scope_.pids.empty() ? kWholeMachineMemoryBudgetShare : kMemoryBudgetShare;
  const double pause = last_memory_round_->cost_seconds / (draining ? kDrainingMemoryBudgetShare : usual_share);
  if (sample.time_seconds - last_memory_round_->time_seconds < std::max(pause, kShortestMemoryPauseSeconds)) return;
  const double start = clock_();
  // A change in one process shifts the shares of its parent, siblings and children. Other families keep their readings.
  std::set<int> changed_parents;
  for (const auto& [pid, reader] : readers_) {
    if (chosen.at(pid) && reader.memory_has_changed()) changed_parents.insert({pid, reader.sample().stat.parent});
  }
  std::vector<int> pids;
  pids.reserve(readers_.size());
  for (const auto& [pid, reader] : readers_) pids.push_back(pid);
  const bool some_have_ended = !std::ranges::includes(pids, last_memory_round_->pids);
  for (auto& [pid, reader] : readers_) {
    const bool is_stale = changed_parents.contains(pid) || changed_parents.contains(reader.sample().stat.parent);
    if (chosen.at(pid) && (is_stale || some_have_ended)) reader.read_memory();
  }
  last_memory_round_ = {sample.time_seconds, clock_() - start, room, worker_faults, std::move(pids)};
  sample.memory_is_fresh = true;
}

// It takes a few hundred file reads, so it is done only where compiling could be what the job is doing.
void Sampler::check_libraries(const Sample& sample, ProcessReader& reader) {
  ProcessSample& process = reader.sample();
  if (process.loads_data || sample.gpu.cards.empty() || !reader.may_have_new_libraries()) return;
  const auto lists = [&](const gpu::Card& card) {
    return card.processes && std::ranges::count(*card.processes, process.pid, &gpu::Process::pid) > 0;
  };
  const auto card = std::ranges::find_if(sample.gpu.cards, lists);
  const bool has_card = card != sample.gpu.cards.end();
  const bool starting = has_card ? busy_share(*card).value_or(0) == 0 : !process.runs_loop;
  const bool matters = scope_.launched || (process.stat.state == 'R' && (has_card || !scope_.pids.empty()));
  if (starting && matters) {
    process.unfit_libraries = libraries_.check(proc_, process, sample.gpu);
    reader.note_libraries_checked();
  }
}

void Sampler::read_cgroups(Sample& sample, const std::map<int, bool>& chosen) {
  std::map<std::string_view, int> indices;
  for (auto& [pid, reader] : readers_) {
    reader.sample().cgroup.reset();
    if (!chosen.at(pid)) continue;
    const std::string& membership = reader.cgroup_membership();
    const auto [entry, is_new] = indices.emplace(membership, sample.cgroups.size());
    reader.sample().cgroup = entry->second;
    if (!is_new) continue;
    sample.cgroups.push_back({cgroups_.cpu_quota(membership), cgroups_.memory_limit(membership),
                              cgroups_.oom_kills(membership), proc_.shared_memory(pid)});
  }
}

const std::string& Sampler::user_name(unsigned uid) {
  const auto known = user_names_.find(uid);
  return known != user_names_.end() ? known->second : user_names_[uid] = host::user_name(uid);
}

}  // namespace stoker::telemetry
