#include "stoker/doctor/telemetry/process_reader.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "stoker/doctor/telemetry/census.h"
#include "stoker/doctor/telemetry/command_reader.h"

namespace stoker::telemetry {
namespace {

constexpr std::int64_t kLongestIdentityPauseUpdates = 64;
// While its resident size stands, only the CPU mask can change in `status`, and that is mostly set at the start.
constexpr std::int64_t kLongestStatusPauseUpdates = 16;
constexpr int kFilesPerLimitReading = 16;
// A thread that has stopped running is read only this often. Its counters are sums, so nothing is lost.
constexpr std::int64_t kSleepingThreadUpdates = 8;

}  // namespace

bool ProcessReader::update(bool in_depth) {
  const auto stat = files_.stat();
  if (!stat) return false;
  if (updates_ > 0 && stat->start_seconds != sample_.stat.start_seconds) *this = {*proc_, sample_.pid};
  const host::ProcessStat before = std::exchange(sample_.stat, *stat);
  sample_.loads_data = sample_.loads_data || stat->name == kTorchWorkerName;
  ++updates_;
  if (stat->state == 'Z' && updates_ > 1) {
    sample_.wait_channel.clear();
    sample_.anonymous_bytes.reset();
    sample_.memory.reset();
    return true;
  }
  const bool ran = stat->user_seconds != before.user_seconds || stat->system_seconds != before.system_seconds;
  if (updates_ == 1 || stat->name != before.name || (ran && updates_ >= next_identity_update_)) read_identity();
  if (!in_depth) return true;

  const bool is_first = sample_.cpus.empty();
  const auto main_before = std::exchange(sample_.main_thread, files_.main_thread());
  const bool woke = !main_before || !sample_.main_thread || main_before->wakeups != sample_.main_thread->wakeups;
  if (is_first || ran || woke || stat->state != before.state) {
    sample_.wait_channel = stat->state == 'S' ? files_.wait_channel() : "";
    read_threads();
    // A process that has only woken and gone back to sleep has read and opened next to nothing, and these are sums.
    if (!is_first && !ran && updates_ < next_status_update_) return true;
    sample_.io = files_.io();
    const auto files_before = std::exchange(sample_.open_files, files_.open_file_count());
    // Scripts often change the limit after their imports, and it matters only while files are being opened.
    if (!is_first &&
        sample_.open_files.value_or(0) / kFilesPerLimitReading > files_before.value_or(0) / kFilesPerLimitReading) {
      sample_.open_file_limit = proc_->open_file_limit(sample_.pid);
    }
    if (is_first || stat->resident_bytes != before.resident_bytes || updates_ >= next_status_update_) read_status();
  }
  return true;
}

void ProcessReader::read_identity() {
  const host::ProcFs& proc = *proc_;
  const int pid = sample_.pid;
  next_identity_update_ = updates_ + std::min(3 * updates_, kLongestIdentityPauseUpdates);
  if (const auto status = proc.status(pid)) sample_.uid = status->uid;
  read_command();
  cgroup_membership_ = proc.read(pid, "cgroup").value_or("");
  sample_.container = host::container_id(cgroup_membership_);
  sample_.slurm_job = host::slurm_job_id(cgroup_membership_);
  sample_.open_file_limit = proc.open_file_limit(pid);
  sample_.has_gpu_open = proc.has_gpu_open(pid);
  if (!sample_.loads_data && sample_.frameworks.empty()) {
    if (const auto libraries = proc.mapped_libraries(pid)) sample_.frameworks = frameworks_among(*libraries);
  }
}

void ProcessReader::read_command() {
  const std::string title = proc_->read_file(proc_->path(sample_.pid, "cmdline"), kMostCommandBytes + 1).value_or("");
  const std::uint32_t id = command_id(title);
  if (title.empty() || std::exchange(sample_.command_id, id) == id || keeps_command_) return;
  set_command(describe_title(*proc_, sample_.pid, title));
  if (sample_.uid != ::getuid()) sample_.own_command = {};
}

void ProcessReader::keep_command(CommandText text) {
  keeps_command_ = true;
  sample_.command_id = command_id(text.own.line);
  set_command(std::move(text));
}

void ProcessReader::set_command(CommandText text) {
  sample_.command = std::move(text.masked);
  sample_.command_is_exact = text.is_exact;
  sample_.own_command = std::move(text.own);
}

void ProcessReader::read_threads() {
  if (!sample_.main_thread) return;
  const host::ProcFs& proc = *proc_;
  const int pid = sample_.pid;
  ThreadTimes& all = sample_.all_threads ? *sample_.all_threads : sample_.all_threads.emplace();
  all.count = sample_.loader_threads.count = sample_.pin_threads.count = 0;
  for (const int id : sample_.stat.threads == 1 ? std::vector{pid} : proc.threads(pid)) {
    Thread& thread = threads_[id];
    if (thread.seen_update == 0) {
      const std::string name = sample_.loads_data ? "" : proc.thread_name(pid, id);
      if (name == "stoker-load") thread.kind = ThreadKind::kLoader;
      if (name == "pt_data_pin") thread.kind = ThreadKind::kPin;
      thread.ran_update = updates_;
    }
    thread.seen_update = updates_;
    const bool sleeping = thread.kind == ThreadKind::kOther && updates_ - thread.ran_update > 2;
    host::SchedulerStat times = thread.times;
    if (id == pid) {
      times = *sample_.main_thread;
    } else if (!sleeping || (updates_ + id) % kSleepingThreadUpdates == 0) {
      times = proc.scheduler(pid, id).value_or(times);
    }
    const auto add_to = [&](ThreadTimes& total) {
      ++total.count;
      total.run_seconds += times.run_seconds - thread.times.run_seconds;
      total.delay_seconds += times.delay_seconds - thread.times.delay_seconds;
    };
    add_to(all);
    if (thread.kind == ThreadKind::kLoader) add_to(sample_.loader_threads);
    if (thread.kind == ThreadKind::kPin) add_to(sample_.pin_threads);
    if (times.run_seconds != thread.times.run_seconds) thread.ran_update = updates_;
    thread.times = times;
  }
  std::erase_if(threads_, [&](const auto& pair) { return pair.second.seen_update != updates_; });
}

void ProcessReader::read_status() {
  next_status_update_ = updates_ + std::min(updates_, kLongestStatusPauseUpdates);
  if (auto status = proc_->status(sample_.pid)) {
    sample_.cpus = std::move(status->cpus);
    sample_.anonymous_bytes = status->anonymous_bytes;
  }
}

void ProcessReader::read_memory() {
  sample_.memory = proc_->memory(sample_.pid);
  read_memory_signs_ = memory_signs();
}

}  // namespace stoker::telemetry
