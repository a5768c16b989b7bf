#include "stoker/doctor/diagnose/evidence.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "stoker/base/text.h"
#include "stoker/doctor/diagnose/bottleneck.h"

namespace stoker::diagnose {

using enum telemetry::Reading;

Finding costing(Cause cause, double lost_share) {
  // Past this, the estimate rests on a sliver of measured work.
  constexpr double kLargestCredibleShare = 0.98;
  return {
      .cause = cause, .lost_share = lost_share, .max_speedup = 1 / (1 - std::min(lost_share, kLargestCredibleShare))};
}

Finding input_finding(const Signs& signs, Cause cause) {
  Finding finding = costing(cause, signs.lost_share);
  if (signs.job.job.cards.empty()) {
    // A model on the CPU shares its cores with the loading. Cheaper loading ends the wait, and also the time that the
    // model's threads queue for a core, any one of which may hold up the whole step.
    constexpr double kMostOfAStep = 0.9;
    const double queued_share =
        std::max(0.0, std::min(signs.or_zero(kTrainerDelayCores) / signs.ranks, kMostOfAStep * (1 - signs.lost_share)));
    finding.max_speedup = costing(cause, signs.lost_share + queued_share).max_speedup;
  }
  const bool measured = signs.input_wait_share && signs.bottleneck != Bottleneck::kNone;
  finding.note(measured ? "input_wait_share" : "gpu_idle_share", measured ? signs.input_wait_share : signs.lost_share);
  const auto is_shared = [&](const telemetry::CardHold* card) { return signs.others_share(*card) > 0; };
  if (!measured || std::ranges::none_of(signs.cards, is_shared)) finding.note("gpu_busy_share", signs.gpu_share);
  if (signs.loader == nullptr || signs.loader->workers) finding.note("workers", std::round(signs.workers));
  if (signs.workers > 0) finding.note("worker_cores", signs.usage[kWorkerCores]);
  finding.note("allowed_cores", signs.usage[kAllowedCores]).note("idle_cores", signs.usage[kIdleCores]);
  if (!signs.bottleneck_is_certain) finding.also_possible.push_back(Cause::kHostWork);
  return finding;
}

void note_loading_profile(const Signs& signs, Finding& finding) {
  if (!signs.probed) return;
  const telemetry::Profile& profile = signs.job.probe->profile;
  if (!profile_share(profile.loading, "read")) return;
  if (profile_share(profile.loading, "decode") >= kNotableShare)
    finding.note("decode_share", profile_share(profile.loading, "decode"));
  if (profile_share(profile.loading, "transform") >= kNotableShare)
    finding.note("slowest_transform", largest(profile.transforms));
  if (profile_share(profile.loading, "other") >= kNotableShare)
    finding.note("loading_place", largest(profile.loading_lines));
}

bool could_be_fixed(const Signs& signs) {
  const telemetry::LoaderFacts* loader = signs.loader;
  return loader != nullptr && loader->fixable == true && !loader->is_served && !loader->fix_applied && !loader->native;
}

void advise_native_loader(const Signs& signs, Finding& finding) {
  if (!could_be_fixed(signs)) return;
  const telemetry::FetchTimes& fetch = signs.usage.fetch;
  const bool calls_were_seen = fetch.fixable_seconds > kNotableShare * fetch.seconds;
  if (calls_were_seen || !signs.loader->fix_reason.empty()) finding.remedies.emplace_back("native_loader");
}

void advise_workers_option(const Signs& signs, Finding& finding) {
  if (signs.loader == nullptr) return;
  const auto& settings = signs.loader->settings;
  const auto given = std::ranges::find(settings, "--workers", &telemetry::SettingOutcome::option);
  if (given == settings.end()) {
    if (signs.loader->takes_workers && finding.cause != Cause::kTooManyWorkers)
      finding.remedies.emplace_back("auto_workers");
  } else if (given->refusal.empty()) {
    // An edit to the script would be overridden.
    for (std::string& remedy : finding.remedies) {
      if (remedy == "more_workers" || remedy == "fewer_workers") remedy = "other_workers";
    }
  }
}

std::string largest(const telemetry::SecondsByName& profile) {
  const auto found = std::ranges::max_element(profile, {}, &telemetry::SecondsByName::value_type::second);
  return found == profile.end() ? "" : found->first;
}

const telemetry::Crash* crash_mentioning(const Signs& signs, std::initializer_list<std::string_view> marks) {
  const telemetry::JobWindow& job = signs.job;
  // The job may have caught it and gone on. In a notebook, the cell ends but the process does not.
  if (!job.probe || !job.probe->crash) return nullptr;
  if (job.exit ? !job.exit->failed() : !job.probe->crash->lost_batch) return nullptr;
  const std::string text = job.probe->crash->type + ": " + job.probe->crash->message;
  const bool mentions = std::ranges::any_of(marks, [&](auto mark) { return text.find(mark) != std::string::npos; });
  return mentions ? &*job.probe->crash : nullptr;
}

std::optional<double> host_idle_share(const Signs& signs) {
  if (!signs.long_enough || !signs.gpu_stays_idle) return std::nullopt;
  if (signs.short_of_cpu && signs.bottleneck == Bottleneck::kNone) return std::nullopt;
  // Only the probe measures the wait apart from the rest of the idle time, and knows that there are steps at all.
  const bool blamed_on_input = signs.bottleneck != Bottleneck::kNone || signs.restart_share > 0;
  if (!signs.probed && (blamed_on_input || signs.gpu_share <= 0.0 || !signs.gpu_work_recurs)) return std::nullopt;
  // A model that is split over several cards keeps one of them busy at a time.
  double busy_share = *signs.gpu_share;
  if (signs.ranks == 1) {
    busy_share = 0;
    for (const auto* card : signs.cards) busy_share += signs.card_share(*card).value_or(0);
  }
  // A loop that queues for a core behind its workers is late through no work of its own.
  const double queued_share = signs.short_of_cpu ? std::max(0.0, signs.queued_share()) : 0;
  const double share = 1 - busy_share - signs.input_wait_share.value_or(0) - queued_share;
  return share > 1 - kBusyGpuShare ? std::optional(share) : std::nullopt;
}

std::optional<Startup> slow_startup(const Signs& signs) {
  constexpr double kSlowSeconds = 30;
  const telemetry::JobWindow& job = signs.job;
  Startup startup{.seconds = job.age_seconds, .is_over = job.probe && job.probe->startup_seconds, .usage = job.usage};
  if (startup.is_over) {
    startup.seconds = *job.probe->startup_seconds;
    startup.usage = sum(std::span(job.timeline).first(job.first_interval));
  } else if (job.usage[kGpuShare] > 0.0 || job.usage[kWorkerCores] >= kAsleepCores || job.job.orphaned ||
             job.job.notebook) {
    return std::nullopt;
  }
  if (startup.seconds < kSlowSeconds || startup.seconds < kNotableShare * job.age_seconds) return std::nullopt;
  return startup;
}

bool has_vanished(const Signs& signs) {
  const auto is_zombie = [](const telemetry::ProcessView& process) { return process.state == 'Z'; };
  return !signs.window.scope.launched && std::ranges::all_of(signs.job.processes, is_zombie);
}

bool may_use_unread_gpu(const Signs& signs) {
  if (signs.gpu_share) return false;
  if (signs.probed) {
    return std::ranges::any_of(signs.job.probe->ranks,
                               [](const auto& rank) { return rank.second.uses_gpu.value_or(false); });
  }
  // Under WSL2 and in some containers, the driver lists no process.
  const auto is_nobodys = [](const telemetry::CardWindow& card) { return card.unattributed && card.busy_share > 0.0; };
  const auto stays_away = [](const telemetry::ProcessView& process) { return process.has_gpu_open == false; };
  return !signs.job.job.cards.empty() ||
         (std::ranges::any_of(signs.window.cards, is_nobodys) && !std::ranges::all_of(signs.job.processes, stays_away));
}

std::optional<double> gpu_memory_share(const Signs& signs) {
  std::optional<double> share;
  for (const auto* hold : signs.cards) {
    const telemetry::CardWindow* card = signs.window.find_card(hold->uuid);
    if (card == nullptr || !card->card.memory_used_bytes || card->card.memory_total_bytes.value_or(0) == 0) continue;
    share = std::max(share.value_or(0), static_cast<double>(*card->card.memory_used_bytes) /
                                            static_cast<double>(*card->card.memory_total_bytes));
  }
  return share;
}

std::optional<double> gpu_memory_bytes(const Signs& signs) {
  std::optional<double> bytes;
  for (const auto& card : signs.job.job.cards) {
    if (card.memory_bytes) bytes = bytes.value_or(0) + static_cast<double>(*card.memory_bytes);
  }
  return bytes;
}

std::string other_holders(const Signs& signs) {
  std::vector<std::string> holders;
  for (const auto& hold : signs.job.job.cards) {
    const telemetry::CardWindow* card = signs.window.find_card(hold.uuid);
    if (card == nullptr) continue;
    for (const telemetry::Holder& holder : card->holders) {
      if (std::ranges::count(hold.pids, holder.pid) > 0) continue;
      const std::string memory = holder.memory_bytes ? ", " + format_bytes(*holder.memory_bytes) : "";
      holders.push_back(fmt::format("{} ({}{})", holder.pid, holder.user, memory));
    }
  }
  return fmt::format("{}", fmt::join(holders, ", "));
}

std::string join_pids(const std::vector<int>& pids) { return fmt::format("{}", fmt::join(pids, " ")); }

}  // namespace stoker::diagnose
