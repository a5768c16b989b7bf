#include <algorithm>
#include <csignal>

#include "stoker/doctor/diagnose/causes.h"
#include "stoker/doctor/diagnose/evidence.h"
#include "stoker/doctor/diagnose/host_memory.h"

namespace stoker::diagnose {
namespace {

using enum telemetry::Reading;

// In its first epoch, a job may be filling a cache that will fit.
bool may_level_off(const Signs& signs, double seconds_left) {
  const telemetry::LoopTimes& times = signs.loader_times;
  const bool finished = signs.job.exit && !signs.job.exit->failed();
  if (signs.loader == nullptr || !signs.loader->batches_per_epoch || times.epochs > 0 || times.batches == 0 || finished)
    return false;
  const double batches_left = static_cast<double>(*signs.loader->batches_per_epoch) * signs.ranks - times.batches;
  return batches_left > 0 && batches_left / times.batches * signs.usage.seconds < seconds_left;
}

std::optional<Finding> find(const Signs& signs) {
  const telemetry::Usage now = latest_levels(signs, 1);
  const auto available = now[kAvailableMemoryBytes];
  auto [trainer, workers, copied] = memory_growth(signs);
  // Copying ends when all is copied.
  if (signs.or_zero(kWorkerMemoryBytes) - signs.or_zero(kWorkerPrivateBytes) < available.value_or(0) / 2)
    copied.reset();

  Finding finding{.urgency = Urgency::kRunningOut, .remedies = {"release_results"}};
  std::optional<Growth> growth = trainer;
  // Workers that are forked anew each epoch inherit the trainer's growth.
  if (workers && !trainer) {
    growth = workers;
    finding.form = "workers";
    finding.remedies = {"bound_cache"};
  } else if (copied && (!trainer || copied->per_second > trainer->per_second)) {
    growth = copied;
    finding.form = "copy_on_write";
    finding.remedies = {"flat_index"};
  }
  if (growth) finding.note("growth_bytes_per_second", growth->per_second);
  if (const auto remedy = finding.form.empty() ? note_kept(signs, finding) : std::nullopt)
    finding.remedies.insert(finding.remedies.begin(), *remedy == "clone_kept" ? "keep_no_batches" : *remedy);
  if (const auto* list = finding.form == "copy_on_write" ? note_large_list(signs, finding) : nullptr)
    finding.remedies = {list->is_dict ? "share_dict" : "share_list"};

  const auto& exit = signs.job.exit;
  if (signs.job.oom_kills > 0 && exit && (exit->signal == SIGKILL || exit->code == 128 + SIGKILL)) {
    finding.form = "killed";
    finding.urgency = Urgency::kStopped;
    if (!growth) finding.remedies = {"less_host_memory"};
    return finding.note("host_memory_bytes", signs.job.host_memory_bytes);
  }
  if (!growth || !available) return std::nullopt;
  const double seconds_left = *available / growth->per_second;
  if (seconds_left > kRunningOutSeconds || may_level_off(signs, seconds_left)) return std::nullopt;
  return note_time_left(finding.note("available_bytes", available), seconds_left);
}

}  // namespace

const Cause kMemoryGrowth{
    .id = "memory-growth",
    .condition = Condition::kAtRisk,
    .order = 50,
    .find = find,
    .summaries =
        {
            {"",
             "The trainer's memory grows by {growth_bytes_per_second}; at that rate, host memory runs out in "
             "{left_seconds}.",
             "训练进程的内存以 {growth_bytes_per_second} 增长，照此速度 {left_seconds} 后主机内存将耗尽。"},
            {"workers",
             "The workers' own memory grows by {growth_bytes_per_second}; at that rate, host memory runs out in "
             "{left_seconds}.",
             "加载进程自身的内存以 {growth_bytes_per_second} 增长，照此速度 {left_seconds} 后主机内存将耗尽。"},
            {"copy_on_write",
             "The workers copy the dataset's objects as they touch them (copy-on-write), at {growth_bytes_per_second}; "
             "at that rate, host memory runs out in {left_seconds}.",
             "加载进程访问数据集对象时触发写时复制，内存以 {growth_bytes_per_second} 增长，照此速度 {left_seconds} "
             "后主机内存将耗尽。"},
            {"killed", "The kernel killed the job for lack of host memory.", "主机内存不足，任务被内核终止。"},
        },
    .remedies =
        {
            {"keep_no_batches", "Old batches are still alive. Keep only the numbers that you need from each.",
             "旧的批次仍未释放。请只保留每个批次中用得到的数值。"},
            {"release_results",
             "Keep numbers from each step, not tensors: a kept loss or output holds its whole graph.",
             "每步只保留数值，不要保留张量：留下的 loss 或输出会拖住整个计算图。"},
            {"bound_cache", "Bound or remove what the dataset keeps: each worker fills a copy of its own.",
             "限制或去掉数据集里的缓存：每个加载进程都会各自填满一份。"},
            {"flat_index",
             "Keep the dataset's large lists in stoker.SharedList, which all workers share. `stoker run` names the "
             "list.",
             "把数据集里的大列表放进 stoker.SharedList，由所有加载进程共用。`stoker run` 可以指出是哪个列表。"},
            {"share_list",
             "{list_owner} keeps {list_rows} rows in {list}, about {list_bytes}, which each worker copies. Wrap it "
             "once it is filled, so that all share one copy. Its rows are then read-only.",
             "{list_owner} 在 {list} 中保存了 {list_rows} 行，约 "
             "{list_bytes}，每个加载进程都会复制一份。在它填好之后加上包装，所有进程就只共用一份。此后各行是只读的。"},
            {"share_dict",
             "{list_owner} keeps {list_rows} entries in the dict {list}, about {list_bytes}, which each worker copies. "
             "Put its values in a stoker.SharedList, in the order of the samples, and look them up by position.",
             "{list_owner} 在字典 {list} 中保存了 {list_rows} 项，约 "
             "{list_bytes}，每个加载进程都会复制一份。把它的值按样本顺序放进 stoker.SharedList，再按位置查找。"},
        },
    .codes =
        {
            {"release_results", "", "history.append(loss.item())"},
            {"release_results", "tensorflow", "history.append(float(loss))"},
            {"release_results", "huggingface", "TrainingArguments(..., eval_accumulation_steps=16)"},
            {"flat_index", "", "self.samples = stoker.SharedList(self.samples)"},
            {"share_list", "", "import stoker; {list} = stoker.SharedList({list})"},
        },
    .labels =
        {
            {"available_bytes", "host memory left", "剩余主机内存"},
        },
};

}  // namespace stoker::diagnose
