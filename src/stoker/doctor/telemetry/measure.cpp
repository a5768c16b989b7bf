// Turns the counters of two samples into one job's rates.

#include <algorithm>
#include <cmath>
#include <set>

#include "stoker/doctor/telemetry/usage.h"

namespace stoker::telemetry {
namespace {

using enum Reading;

// Clocks and links slow down by design on a card that is less busy than this.
constexpr double kLoadedShare = 0.5;

double cpu_seconds(const ProcessSample& process) { return process.stat.user_seconds + process.stat.system_seconds; }

bool waits_in(const ProcessSample& process, std::initializer_list<const char*> marks) {
  return std::ranges::any_of(marks, [&](auto mark) { return process.wait_channel.find(mark) != std::string::npos; });
}

// FUSE, NFS, Lustre and sockets wait in state S, as idle processes do.
bool waits_for_io(const ProcessSample& process) {
  return process.stat.state == 'D' ||
         waits_in(process, {"request_wait_answer", "fuse", "nfs", "rpc_wait", "ptlrpc", "sk_wait_data", "folio_wait"});
}

// A worker waits for its next task in poll(). In a timer or a blocking read, it is held up inside the dataset.
bool is_held_up(const ProcessSample& worker) {
  return waits_for_io(worker) || waits_in(worker, {"nanosleep", "wait_woken", "unix_stream"});
}

// A trainer waits for a batch in poll(), or on a lock if a pinning thread stands between.
std::optional<double> may_wait_for_batch(const ProcessSample& trainer) {
  if (trainer.stat.state == 'S' && trainer.wait_channel.empty()) return std::nullopt;
  return waits_in(trainer, {"poll", "futex"});
}

// One process at both ends of the interval.
struct Change {
  const ProcessSample& before;
  const ProcessSample& after;
};

// The sum of `value` over the processes for which it is known.
template <typename Value>
std::optional<double> total(const std::vector<Change>& changes, Value value) {
  std::optional<double> result;
  for (const Change& change : changes) {
    if (const std::optional<double> part = value(change.after)) result = result.value_or(0) + *part;
  }
  return result;
}

// The same for the growth of a counter.
template <typename Counter>
std::optional<double> growth(const std::vector<Change>& changes, Counter counter) {
  std::optional<double> result;
  for (const Change& change : changes) {
    const std::optional<double> before = counter(change.before);
    const std::optional<double> after = counter(change.after);
    if (before && after) result = result.value_or(0) + std::max(0.0, *after - *before);
  }
  return result;
}

std::optional<double> ratio(std::optional<double> amount, double divisor) {
  return amount && divisor > 0 ? std::optional(*amount / divisor) : std::nullopt;
}

// Reads a member of an optional member: field(&ProcessSample::io, &ProcessIo::read_bytes).
template <typename Part, typename Number>
auto field(std::optional<Part> ProcessSample::* part, Number Part::* member) {
  return [=](const ProcessSample& process) -> std::optional<double> {
    if (!(process.*part)) return std::nullopt;
    return static_cast<double>((*(process.*part)).*member);
  };
}

// Where there are no statistics for threads, as under gVisor, the whole process stands for its main one.
double main_run_seconds(const ProcessSample& process) {
  return process.main_thread ? process.main_thread->run_seconds : cpu_seconds(process);
}

double main_runnable_seconds(const ProcessSample& process) {
  return main_run_seconds(process) + (process.main_thread ? process.main_thread->delay_seconds : 0);
}

class Interval {
 public:
  Interval(const Job& job, const Sample& before, const Sample& after)
      : job_(job),
        before_(before),
        after_(after),
        usage_{.start_seconds = before.time_seconds, .seconds = after.time_seconds - before.time_seconds},
        trainers_(changes(job.trainers)),
        workers_(changes(job.workers)),
        all_(changes(job.pids())) {}

  Usage measure(const std::vector<int>& earlier_pids) && {
    if (usage_.seconds <= 0 || all_.empty()) return std::move(usage_);
    measure_cpu(earlier_pids);
    measure_cores();
    measure_io();
    measure_resources();
    measure_cards();
    return std::move(usage_);
  }

 private:
  static const ProcessSample& newborn() {
    static const ProcessSample kZeros{
        .main_thread = host::SchedulerStat(), .all_threads = ThreadTimes(), .io = host::ProcessIo()};
    return kZeros;
  }

  std::vector<Change> changes(const std::vector<int>& pids) const {
    std::vector<Change> found;
    for (const int pid : pids) {
      const ProcessSample& now = *after_.find(pid);
      const ProcessSample* earlier = before_.find(pid);
      if (earlier != nullptr && earlier->stat.start_seconds == now.stat.start_seconds) {
        found.push_back({*earlier, now});
      } else {
        // An older process that has only now come into sight has no rates yet.
        constexpr double kClockTickSeconds = 0.02;
        const bool is_new = now.stat.start_seconds + kClockTickSeconds >= before_.machine.uptime_seconds.value_or(0);
        found.push_back({is_new ? newborn() : now, now});
      }
    }
    return found;
  }

  std::optional<double> rate(std::optional<double> amount, double among = 1) const {
    return ratio(amount, usage_.seconds * among);
  }

  // The mean share of the time that a counter of these processes' main threads runs.
  std::optional<double> main_share(const std::vector<Change>& changes, double (*counter)(const ProcessSample&)) const {
    const auto share = rate(growth(changes, counter), static_cast<double>(changes.size()));
    const bool is_whole = std::ranges::none_of(changes, [](auto& each) { return each.after.main_thread.has_value(); });
    return share && is_whole ? std::min(*share, 1.0) : share;
  }

  // The CPU time that children spent between the previous sample and their end.
  double last_seconds_of_ended(const std::vector<int>& earlier_pids) const {
    double seconds = growth(all_, [](auto& process) { return process.stat.reaped_seconds; }).value_or(0);
    for (const int pid : earlier_pids) {
      const ProcessSample* ended = after_.find(pid) == nullptr ? before_.find(pid) : nullptr;
      if (ended != nullptr) seconds -= cpu_seconds(*ended) + ended->stat.reaped_seconds;
    }
    return std::max(0.0, seconds);
  }

  void measure_cpu(const std::vector<int>& earlier_pids) {
    const auto system_seconds = [](const ProcessSample& process) { return process.stat.system_seconds; };
    const double ended_seconds = last_seconds_of_ended(earlier_pids);
    usage_.set(kCores, rate(*growth(all_, cpu_seconds) + ended_seconds));
    usage_.set(kDelayCores, rate(growth(all_, field(&ProcessSample::all_threads, &ThreadTimes::delay_seconds))));

    const auto ranks = static_cast<double>(trainers_.size());
    const auto in_trainers = [&](auto counter) { return growth(trainers_, counter).value_or(0); };
    const double thread_run = in_trainers([](auto& process) { return process.loader_threads.run_seconds; });
    const double thread_delay = in_trainers([](auto& process) { return process.loader_threads.delay_seconds; });
    usage_.set(kTrainerCores, rate(in_trainers(cpu_seconds) - thread_run));
    usage_.set(kTrainerSystemCores, rate(in_trainers(system_seconds)));
    usage_.set(kTrainerDelayCores,
               rate(in_trainers(field(&ProcessSample::all_threads, &ThreadTimes::delay_seconds)) - thread_delay));
    usage_.set(kTrainerRunShare, main_share(trainers_, main_run_seconds));
    usage_.set(kTrainerRunnableShare, main_share(trainers_, main_runnable_seconds));
    usage_.set(kTrainerBlockedShare, ratio(total(trainers_, waits_for_io), ranks));
    if (trainers_.empty() || trainers_.front().after.io) {
      usage_.set(kTrainerPollShare, ratio(total(trainers_, may_wait_for_batch), ranks));
    }
    usage_.set(kTrainerWakeupsPerSecond,
               rate(growth(trainers_, field(&ProcessSample::main_thread, &host::SchedulerStat::wakeups)), ranks));
    usage_.set(kPinThreadShare,
               rate(in_trainers([](auto& process) { return process.pin_threads.run_seconds; }), ranks));

    const double threads = total(trainers_, [](auto& process) { return process.loader_threads.count; }).value_or(0);
    if (workers_.empty() && threads > 0) {
      usage_.set(kWorkers, threads);
      usage_.set(kWorkerCores, rate(thread_run));
      usage_.set(kWorkerRunShare, rate(thread_run, threads));
      usage_.set(kWorkerRunnableShare, rate(thread_run + thread_delay, threads));
      return;
    }
    const auto workers = static_cast<double>(workers_.size());
    const auto is_new = [](const Change& change) { return &change.before == &newborn(); };
    usage_.set(kWorkers, workers);
    usage_.set(kWorkerStartsPerSecond, rate(std::ranges::count_if(workers_, is_new)));
    usage_.set(kWorkerCores, rate(growth(workers_, cpu_seconds).value_or(0) + ended_seconds));
    usage_.set(kWorkerSystemCores, rate(growth(workers_, system_seconds).value_or(0)));
    usage_.set(kWorkerRunShare, main_share(workers_, main_run_seconds));
    usage_.set(kWorkerRunnableShare, main_share(workers_, main_runnable_seconds));
    usage_.set(kWorkerBlockedShare, ratio(total(workers_, is_held_up), workers));
  }

  static const CgroupSample* cgroup_of(const Sample& sample, const ProcessSample& process) {
    const auto index = static_cast<std::size_t>(process.cgroup.value_or(-1));
    return index < sample.cgroups.size() ? &sample.cgroups[index] : nullptr;
  }

  void measure_cores() {
    std::set<int> mask;
    for (const Change& change : workers_.empty() ? trainers_ : workers_) {
      mask.insert(change.after.cpus.begin(), change.after.cpus.end());
    }
    const auto& cpus = after_.machine.cpus;
    if (cpus.empty() || cpus.size() != before_.machine.cpus.size()) return;
    double allowed = 0;
    double idle = 0;
    double idle_forbidden = 0;
    bool counts_time = false;
    for (std::size_t index = 0; index < cpus.size(); ++index) {
      const double idle_share = (cpus[index].idle_seconds - before_.machine.cpus[index].idle_seconds) / usage_.seconds;
      const bool in_mask = mask.empty() || mask.contains(cpus[index].cpu);
      counts_time = counts_time || cpus[index].busy_seconds + cpus[index].idle_seconds > 0;
      allowed += in_mask ? 1 : 0;
      (in_mask ? idle : idle_forbidden) += idle_share;
    }
    const double used = usage_[kCores].value_or(0);
    // gVisor's /proc/stat is all zeros. It shows no other job either, so the cores that this one leaves are its own.
    if (!counts_time) idle = std::max(0.0, allowed - used);
    double others = allowed - idle - used;

    const CgroupSample* earlier = cgroup_of(before_, all_.front().before);
    const CgroupSample* now = cgroup_of(after_, all_.front().after);
    if (now != nullptr && now->cpu) {
      const bool counted = earlier != nullptr && earlier->cpu && now->cpu->periods > earlier->cpu->periods;
      const double throttled =
          !counted ? 0
                   : static_cast<double>(now->cpu->throttled_periods - earlier->cpu->throttled_periods) /
                         static_cast<double>(now->cpu->periods - earlier->cpu->periods);
      usage_.set(kThrottledShare, throttled);
      if (const double quota = now->cpu->cores; quota < allowed) {
        // A quota leaves the mask whole, so others take from it only once they leave less than that much.
        others = std::max(0.0, quota - (allowed - others));
        allowed = quota;
        usage_.set(kQuotaCores, quota);
      }
      // Others in the cgroup may spend the quota too.
      const double within_quota = std::min(idle, std::max(0.0, now->cpu->cores - used) * (1 - throttled));
      idle_forbidden += idle - within_quota;
      idle = within_quota;
    }
    if (counts_time) usage_.set(kOthersCores, others);
    usage_.set(kAllowedCores, allowed);
    usage_.set(kIdleCores, idle);
    usage_.set(kIdleForbiddenCores, idle_forbidden);
    usage_.set(kMachineCores, cpus.size());
  }

  void measure_io() {
    const auto io_rate = [&](std::int64_t host::ProcessIo::* counter) {
      const auto read = field(&ProcessSample::io, counter);
      // Reaping a child adds its whole count to the parent's.
      std::vector<Change> steady;
      for (const Change& change : all_) {
        if (change.before.stat.reaped_seconds == change.after.stat.reaped_seconds) steady.push_back(change);
      }
      return rate(growth(steady, read));
    };
    usage_.set(kReadBytesPerSecond, io_rate(&host::ProcessIo::read_bytes));
    usage_.set(kDiskReadBytesPerSecond, io_rate(&host::ProcessIo::disk_read_bytes));
    usage_.set(kDiskWriteBytesPerSecond, io_rate(&host::ProcessIo::disk_write_bytes));
  }

  void measure_resources() {
    const auto anonymous = [](const ProcessSample& process) { return process.anonymous_bytes; };
    usage_.set(kTrainerMemoryBytes, total(trainers_, anonymous));
    usage_.set(kWorkerMemoryBytes, total(workers_, anonymous));
    if (after_.memory_is_fresh) {
      usage_.set(kWorkerPrivateBytes,
                 total(workers_, field(&ProcessSample::memory, &host::ProcessMemory::private_bytes)));
    }
    std::optional<std::int64_t> available;
    if (after_.machine.memory) available = after_.machine.memory->available_bytes;
    if (const CgroupSample* cgroup = cgroup_of(after_, all_.front().after)) {
      if (const auto& limit = cgroup->memory)
        available = std::min(available.value_or(INT64_MAX), limit->available_bytes);
      if (const auto& shared = cgroup->shared_memory) {
        usage_.set(kSharedMemoryUsedBytes, static_cast<double>(shared->total_bytes) - shared->available_bytes);
        usage_.set(kSharedMemoryTotalBytes, shared->total_bytes);
      }
    }
    usage_.set(kAvailableMemoryBytes, available);

    const auto share_of_limit = [](const Change& change) {
      return ratio(change.after.open_files, change.after.open_file_limit.value_or(0));
    };
    const Change& fullest = *std::ranges::max_element(all_, {}, share_of_limit);
    usage_.set(kOpenFiles, fullest.after.open_files);
    usage_.set(kOpenFileLimit, fullest.after.open_file_limit);
  }

  void measure_cards() {
    Mean over_cards;
    for (const CardHold& hold : job_.cards) {
      const gpu::Card& card = *std::ranges::find(after_.gpu.cards, hold.uuid, &gpu::Card::uuid);
      CardUsage& usage = usage_.cards[hold.uuid];
      const auto busy = busy_share(card);
      over_cards.add(busy, 1);
      usage.busy_share.add(busy, usage_.seconds);
      usage.memory_traffic_share.add(ratio(card.memory_util_percent, 100), usage_.seconds);
      if (!hold.pids.empty() && card.processes) measure_sharing(card, hold, usage);
      if (busy >= kLoadedShare) measure_under_load(card, usage);
    }
    usage_.set(kGpuShare, over_cards.value());
  }

  void measure_sharing(const gpu::Card& card, const CardHold& hold, CardUsage& usage) const {
    double own_percent = 0;
    double others_percent = 0;
    for (const gpu::Process& process : *card.processes) {
      if (!process.util_percent) return;
      (std::ranges::count(hold.pids, process.pid) > 0 ? own_percent : others_percent) += *process.util_percent;
    }
    // The card's figure holds the work of other containers, whose processes the driver does not list. The driver
    // samples it apart from those of processes, so a small gap proves nothing.
    constexpr double kClearGapPercent = 35;
    const double gap_percent = 100 * busy_share(card).value_or(0) - own_percent - others_percent;
    if (gap_percent >= kClearGapPercent && find_unattributed_memory(after_, card)) others_percent += gap_percent;
    usage.own_share.add(std::min(1.0, own_percent / 100), usage_.seconds);
    usage.others_share.add(std::min(1.0, others_percent / 100), usage_.seconds);
  }

  void measure_under_load(const gpu::Card& card, CardUsage& usage) const {
    if (card.clock_reasons) usage.slowdown_share.add((*card.clock_reasons & gpu::kSlowdownFaults) != 0, usage_.seconds);
    usage.clock_share.add(ratio(card.sm_clock_mhz, card.max_sm_clock_mhz.value_or(0)), usage_.seconds);
    const auto lanes = ratio(card.link_width, card.max_link_width.value_or(0));
    if (lanes && card.link_generation && card.max_link_generation && !card.shares_host_memory()) {
      // Each PCIe generation doubles the rate.
      const double generations = static_cast<double>(*card.link_generation) - *card.max_link_generation;
      usage.link_share.add(*lanes * std::exp2(generations), usage_.seconds);
    }
  }

  const Job& job_;
  const Sample& before_;
  const Sample& after_;
  Usage usage_;
  std::vector<Change> trainers_;
  std::vector<Change> workers_;
  std::vector<Change> all_;
};

}  // namespace

Usage measure(const Job& job, const std::vector<int>& earlier_pids, const Sample& before, const Sample& after) {
  return Interval(job, before, after).measure(earlier_pids);
}

}  // namespace stoker::telemetry
