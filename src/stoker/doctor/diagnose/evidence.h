#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "stoker/doctor/diagnose/finding.h"
#include "stoker/doctor/diagnose/signs.h"

// What several rules put into their findings.
namespace stoker::diagnose {

// A finding that costs `lost_share` of the job's time, with the speed-up if all of that were won back.
Finding costing(double lost_share);

// A finding about the job's bottleneck, with the wait, the workers and the cores as evidence.
Finding input_finding(const Signs& signs);

// By which users can compare two runs, though both have the same verdict.
void note_batch_rate(const Signs& signs, Finding& finding);

// Names the loader that is waited for, if the job has several.
void note_loader(const Signs& signs, Finding& finding);

// The first remedy only adds cores, and so gains no more than this. To be called once all remedies are there.
void bound_by_cores(Finding& finding, double core_ratio);

// Notes the line and the call that the making of batches goes into, and adds the remedies that fit them.
void advise_less_work(const Signs& signs, Finding& finding);

// Whether --fix can serve the loader, and does not yet.
bool could_be_fixed(const Signs& signs);

// Adds the remedy of --fix if the probe has found that it would help.
void advise_native_loader(const Signs& signs, Finding& finding);

// Offers `--workers auto` or, where `--workers` was given, advises on that instead of on the script.
void advise_workers_option(const Signs& signs, Finding& finding);

// Names the line that may keep something of each step. Returns the remedy, if whole batches are seen to be kept.
std::optional<std::string> note_kept(const Signs& signs, Finding& finding);

// Names what a dataset holds from before its workers were forked, if that does not survive a fork.
const telemetry::Inherited* note_inherited(const Signs& signs, Finding& finding);

// The name with the most seconds, or nothing.
std::string largest(const telemetry::SecondsByName& profile);

// The exception that ended or stopped the job, if it mentions any of `marks`, which mask_error() must keep.
const telemetry::Crash* crash_mentioning(const Signs& signs, std::initializer_list<std::string_view> marks);

// The share of time that the GPU is idle though its data is ready, if that is notable and lasts.
std::optional<double> host_idle_share(const Signs& signs);

struct Startup {
  double seconds = 0;
  bool is_over = false;    // Or else nothing suggests that steps have begun.
  telemetry::Usage usage;  // Of as much of it as was watched.
};

// The job's start-up, if it takes 30 seconds or more and a notable share of the job's life.
std::optional<Startup> slow_startup(const Signs& signs);

// Whether a job that is watched from outside has ended, for a reason that cannot be seen from there.
bool has_vanished(const Signs& signs);

// Whether the job uses, or may use, a GPU whose utilisation is not known.
bool may_use_unread_gpu(const Signs& signs);

// How full the job's fullest card is.
std::optional<double> gpu_memory_share(const Signs& signs);

// What the job holds on all its cards.
std::optional<double> gpu_memory_bytes(const Signs& signs);

// "4242 (alice, 9.8 GiB), ..." for the processes of other jobs on this job's cards.
std::string other_holders(const Signs& signs);

std::string join_pids(const std::vector<int>& pids);

}  // namespace stoker::diagnose
