#include "stoker/doctor/telemetry/jobs.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace stoker::telemetry {
namespace {

// The driver's figures for processes never quite add up to the card's.
constexpr std::uint64_t kNegligibleGpuBytes = std::uint64_t{256} << 20;

bool mentions(const ProcessSample& process, std::initializer_list<std::string_view> marks) {
  return std::ranges::any_of(marks, [&](auto mark) { return process.command.find(mark) != std::string::npos; });
}

bool is_named(const ProcessSample& process, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, process.stat.name) != names.end();
}

bool is_shell(const ProcessSample& process) { return is_named(process, {"sh", "bash", "dash", "zsh"}); }
bool is_notebook(const ProcessSample& process) { return mentions(process, {"ipykernel", "colab_kernel_launcher"}); }
bool is_fork_server(const ProcessSample& process) { return mentions(process, {"multiprocessing.forkserver"}); }

bool is_launcher(const ProcessSample& process) {
  return is_named(process, {"pt_elastic", "torchrun", "accelerate", "deepspeed", "horovodrun", "mpirun", "mpiexec",
                            "orted", "prted", "hydra_pmi_proxy"}) ||
         (process.stat.name.starts_with("python") &&
          mentions(process, {"/torchrun ", "torch.distributed.", "paddle.distributed.launch", "deepspeed.launcher"}));
}

// Made by Python's multiprocessing, by any of its three methods.
bool is_multiprocessing_child(const ProcessSample& process, const ProcessSample& parent) {
  if (parent.stat.session != process.stat.session || is_shell(process)) return false;
  return process.has_command_of(parent) || mentions(process, {"multiprocessing.spawn"}) || is_fork_server(process);
}

bool was_adopted(const ProcessSample& process, const ProcessSample* parent) {
  if (parent == nullptr) return process.stat.parent == 1;
  if (process.stat.session != parent->stat.session) return process.stat.session != process.pid || parent->pid == 1;
  return parent->pid == 1 && !process.has_command_of(*parent) && parent->command.find("python") == std::string::npos;
}

class Grouper {
 public:
  explicit Grouper(const Sample& sample) : sample_(sample) {
    for (const gpu::Card& card : sample.gpu.cards) {
      if (find_unattributed_memory(sample, card)) unattributed_cards_.push_back(&card);
      if (!card.processes) continue;
      for (const gpu::Process& process : *card.processes) {
        if (!process.graphics_only && find_gpu_process(sample, process.pid)) gpu_holders_.insert(process.pid);
      }
    }
    for (const ProcessSample& process : sample.processes) {
      if (process.loads_data) parents_of_named_workers_.insert(process.stat.parent);
    }
    find_sweeps();
  }

  std::vector<Job> group(const std::vector<std::string>& probed_cards) const {
    std::map<int, std::vector<const ProcessSample*>> families;
    for (const ProcessSample& process : sample_.processes) {
      if (sample_.scope.launched) {
        if (process.cgroup) families[sample_.scope.pids.at(0)].push_back(&process);
      } else if (const ProcessSample* leader = find_leader(process)) {
        families[leader->pid].push_back(&process);
      }
    }
    std::vector<Job> jobs;
    for (auto& [leader, members] : families) {
      if (const ProcessSample* process = sample_.find(leader); process && std::ranges::count(members, process) == 0) {
        members.push_back(process);
      }
      const auto in_scope = [&](const ProcessSample* member) { return is_asked_for(*member); };
      if (sample_.scope.pids.empty() || sample_.scope.launched || std::ranges::any_of(members, in_scope)) {
        jobs.push_back(make_job(leader, members));
        find_cards(jobs.back(), members, probed_cards);
      }
    }
    return jobs;
  }

 private:
  // Ranks start together. A parent that trains nothing, and has started its trainers minutes apart, runs a sweep.
  void find_sweeps() {
    constexpr double kLongestLaunchSeconds = 120;
    std::map<int, double> first_start_seconds;
    for (const ProcessSample& process : sample_.processes) {
      const ProcessSample* parent = is_trainer(process) ? parent_of(process) : nullptr;
      if (parent == nullptr || is_trainer(*parent) || is_launcher(*parent)) continue;
      const double first = first_start_seconds.try_emplace(parent->pid, process.stat.start_seconds).first->second;
      if (std::abs(process.stat.start_seconds - first) > kLongestLaunchSeconds) sweeps_.insert(parent->pid);
    }
  }

  const ProcessSample* parent_of(const ProcessSample& process) const {
    const ProcessSample* parent = sample_.find(process.stat.parent);
    return parent != nullptr && parent->stat.start_seconds <= process.stat.start_seconds ? parent : nullptr;
  }

  bool is_asked_for(const ProcessSample& process) const {
    return std::ranges::count(sample_.scope.pids, process.pid) > 0;
  }

  bool is_trainer(const ProcessSample& process) const {
    return !process.loads_data && (process.runs_loop || gpu_holders_.contains(process.pid));
  }

  bool starts_job(const ProcessSample& process) const {
    return is_trainer(process) || process.loads_data || is_asked_for(process) ||
           (process.cgroup && !process.frameworks.empty());
  }

  bool is_worker(const ProcessSample& process) const {
    if (process.loads_data) return true;
    if (mentions(process, {"_inductor/compile_worker"})) return false;
    // Older frameworks do not name their workers.
    const ProcessSample* parent = parent_of(process);
    return !sample_.scope.launched && !is_trainer(process) && parent != nullptr &&
           !parents_of_named_workers_.contains(parent->pid) && is_multiprocessing_child(process, *parent) &&
           (!is_fork_server(process) || is_fork_server(*parent));
  }

  bool is_orphan(const ProcessSample& process) const {
    const bool unlisted_holder = process.has_gpu_open == true && !is_trainer(process) && !unattributed_cards_.empty() &&
                                 !sample_.machine.in_pid_namespace;
    return (process.loads_data || unlisted_holder) && was_adopted(process, parent_of(process));
  }

  // The next process up that belongs to the same job.
  const ProcessSample* step_up(const ProcessSample& process) const {
    const ProcessSample* parent = parent_of(process);
    if (parent == nullptr || is_orphan(process)) return nullptr;
    // A parent that was asked for brings its trainers along, unless they are in scope by themselves.
    const bool is_brought = is_asked_for(*parent) && !is_asked_for(process);
    if (is_trainer(process) && sweeps_.contains(parent->pid) && !is_brought) return nullptr;
    if (process.loads_data || is_multiprocessing_child(process, *parent)) return parent;
    if (is_launcher(*parent) || (is_named(*parent, {"slurmstepd"}) && is_trainer(process))) return parent;
    if (starts_job(*parent)) {
      // Lightning's first rank starts the others. What a notebook or a sweep starts is a job of its own.
      const bool is_rank =
          (is_trainer(*parent) || is_brought) && !is_notebook(*parent) && process.stat.session == parent->stat.session;
      return is_trainer(process) && !is_rank ? nullptr : parent;
    }
    const ProcessSample* above = is_shell(*parent) ? parent_of(*parent) : nullptr;
    return above != nullptr && (is_launcher(*above) || is_asked_for(*above)) ? above : nullptr;
  }

  const ProcessSample* find_leader(const ProcessSample& process) const {
    const ProcessSample* leader = &process;
    bool in_job = starts_job(process);
    // Bounded, since a recording may hold a cycle.
    constexpr int kDeepestFamily = 32;
    for (int depth = 0; depth < kDeepestFamily; ++depth) {
      const ProcessSample* above = step_up(*leader);
      if (above == nullptr) break;
      leader = above;
      in_job = in_job || starts_job(*leader);
    }
    if (!in_job) return nullptr;
    if (!is_orphan(*leader)) return leader;
    return &*std::ranges::find_if(sample_.processes, [&](const ProcessSample& other) {
      return other.stat.session == leader->stat.session && other.uid == leader->uid && is_orphan(other);
    });
  }

  Job make_job(int leader_pid, const std::vector<const ProcessSample*>& members) const {
    const ProcessSample* leader = sample_.find(leader_pid);
    Job job{.pid = leader_pid, .orphaned = leader != nullptr && !sample_.scope.launched && is_orphan(*leader)};
    for (const ProcessSample* member : members) {
      const bool works = job.orphaned || is_worker(*member);
      (works ? job.workers : is_trainer(*member) ? job.trainers : job.helpers).push_back(member->pid);
      job.notebook = job.notebook || is_notebook(*member);
      for (const std::string& framework : member->frameworks) {
        if (std::ranges::count(job.frameworks, framework) == 0) job.frameworks.push_back(framework);
      }
    }
    if (job.trainers.empty() && !job.helpers.empty()) {
      // With no better sign, the largest process is the trainer.
      const auto largest =
          std::ranges::max_element(job.helpers, {}, [&](int pid) { return sample_.find(pid)->stat.resident_bytes; });
      job.trainers = {*largest};
      job.helpers.erase(largest);
    }
    // Slurm's launcher runs as root and does not show the command.
    const ProcessSample* trainer = job.trainers.empty() ? members.front() : sample_.find(job.trainers.front());
    const ProcessSample& shown = leader != nullptr && !is_named(*leader, {"slurmstepd"}) ? *leader : *trainer;
    job.start_seconds = shown.stat.start_seconds;
    job.uid = shown.uid;
    job.user = shown.user;
    job.command = shown.command.empty() ? shown.stat.name : shown.command;
    // Only a launched job's first process has the command that was typed.
    if (!sample_.scope.launched || &shown == leader) {
      job.line_to_paste = shown.command_is_exact ? shown.command : "";
      job.own_command = shown.own_command;
    }
    job.container = trainer->container;
    job.slurm_job = trainer->slurm_job;
    return job;
  }

  void find_cards(Job& job, const std::vector<const ProcessSample*>& members,
                  const std::vector<std::string>& probed_cards) const {
    for (const gpu::Card& card : sample_.gpu.cards) {
      CardHold hold{.uuid = card.uuid, .index = card.index};
      for (const gpu::Process& process : card.processes.value_or(std::vector<gpu::Process>())) {
        if (std::ranges::count(members, find_gpu_process(sample_, process.pid)) == 0) continue;
        hold.pids.push_back(process.pid);
        if (!process.memory_bytes) continue;
        hold.memory_bytes = hold.memory_bytes.value_or(0) + *process.memory_bytes;
        hold.largest_process_bytes = std::max(hold.largest_process_bytes, process.memory_bytes);
      }
      if (!hold.pids.empty() || std::ranges::count(probed_cards, card.uuid) > 0) job.cards.push_back(std::move(hold));
    }
    if (!job.cards.empty()) return;
    // The driver does not list the job, but it has a device open and some memory is nobody's.
    const auto opens = [&](bool value) {
      return std::ranges::any_of(members, [&](const ProcessSample* member) { return member->has_gpu_open == value; });
    };
    const bool in_container = sample_.machine.in_pid_namespace && opens(true) && unattributed_cards_.size() == 1;
    if (in_container || (job.orphaned && (opens(true) || !opens(false)))) {
      for (const gpu::Card* card : unattributed_cards_) job.cards.push_back({.uuid = card->uuid, .index = card->index});
    }
  }

  const Sample& sample_;
  std::set<int> gpu_holders_;
  std::set<int> sweeps_;
  std::set<int> parents_of_named_workers_;
  std::vector<const gpu::Card*> unattributed_cards_;
};

}  // namespace

std::vector<int> Job::pids() const {
  std::vector<int> all = trainers;
  all.insert(all.end(), workers.begin(), workers.end());
  all.insert(all.end(), helpers.begin(), helpers.end());
  return all;
}

const ProcessSample* find_gpu_process(const Sample& sample, int pid) {
  const ProcessSample* process = sample.find(pid);
  if (process == nullptr || process->stat.state == 'Z') return nullptr;
  return sample.machine.in_pid_namespace && process->has_gpu_open == false ? nullptr : process;
}

std::optional<UnattributedMemory> find_unattributed_memory(const Sample& sample, const gpu::Card& card) {
  if (!card.memory_used_bytes || !card.processes) return std::nullopt;
  UnattributedMemory memory{.bytes = *card.memory_used_bytes};
  for (const gpu::Process& process : *card.processes) {
    if (find_gpu_process(sample, process.pid) == nullptr) {
      memory.pids.push_back(process.pid);
    } else if (process.memory_bytes.value_or(0) == 0) {
      return std::nullopt;  // All of it may be this one's.
    } else {
      memory.bytes -= std::min(memory.bytes, *process.memory_bytes);
    }
  }
  // Without NVML's newer call, the driver's own reserve of up to 2% counts as used.
  const std::uint64_t negligible = std::max(kNegligibleGpuBytes, card.memory_total_bytes.value_or(0) / 50);
  if (memory.bytes == 0 || (memory.pids.empty() && memory.bytes <= negligible)) return std::nullopt;
  if (sample.machine.hides_processes) memory.reason = Unseen::kHidden;
  if (sample.machine.in_pid_namespace) memory.reason = Unseen::kOtherNamespace;
  return memory;
}

bool is_trainer_of(const ProcessSample& parent, const ProcessSample& worker) {
  return !parent.loads_data && !is_fork_server(parent) && !was_adopted(worker, &parent);
}

std::vector<Job> group_into_jobs(const Sample& sample, const std::vector<std::string>& probed_cards) {
  return Grouper(sample).group(probed_cards);
}

}  // namespace stoker::telemetry
