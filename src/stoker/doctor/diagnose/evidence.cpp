#include "stoker/doctor/diagnose/evidence.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "stoker/base/text.h"
#include "stoker/doctor/diagnose/bottleneck.h"
#include "stoker/doctor/diagnose/cache_advice.h"
#include "stoker/doctor/diagnose/causes.h"
#include "stoker/doctor/diagnose/hot_spots.h"

namespace stoker::diagnose {

using enum telemetry::Reading;

Finding costing(double lost_share) {
  // Past this, a bound would rest on a sliver of measured work.
  constexpr double kLargestCredibleShare = 0.98;
  Finding finding{.lost_share = lost_share};
  if (lost_share <= kLargestCredibleShare) finding.max_speedup = 1 / (1 - lost_share);
  return finding;
}

Finding input_finding(const Signs& signs) {
  // Cheaper loading ends the wait, at the start of epochs too, and the time in which the loop queues for a core. With a
  // model on the CPU, any one of its threads that queues may hold up the whole step.
  constexpr double kMostOfAStep = 0.9;
  const double waited_share = signs.lost_share + signs.restart_share;
  double queued_share = signs.queued_share();
  if (signs.job.job.cards.empty()) {
    queued_share = signs.or_zero(kTrainerDelayCores) / signs.ranks;
  } else if (signs.gpu_share) {
    queued_share = std::min(queued_share, 1 - *signs.gpu_share - waited_share);
  }
  Finding finding = costing(waited_share + std::max(0.0, std::min(queued_share, kMostOfAStep * (1 - waited_share))));
  finding.lost_share = signs.lost_share;
  const bool measured = signs.input_wait_share && signs.bottleneck != Bottleneck::kNone;
  finding.note(measured ? "input_wait_share" : "gpu_idle_share", measured ? signs.input_wait_share : signs.lost_share);
  const auto is_shared = [&](const telemetry::CardHold* card) { return signs.others_share(*card) > 0; };
  if (!measured || std::ranges::none_of(signs.cards, is_shared)) finding.note("gpu_busy_share", signs.gpu_share);
  note_loader(signs, finding);
  if ((signs.loader == nullptr || signs.loader->workers) && !signs.has_own_loop())
    finding.note("workers", std::round(signs.workers));
  if (signs.workers > 0) finding.note("worker_cores", signs.usage[kWorkerCores]);
  finding.note("allowed_cores", signs.usage[kAllowedCores]).note("idle_cores", signs.usage[kIdleCores]);
  note_batch_rate(signs, finding);
  if (!signs.bottleneck_is_certain) finding.also_possible.push_back(&kHostWork);
  return finding;
}

void note_batch_rate(const Signs& signs, Finding& finding) {
  const telemetry::LoopTimes loop = signs.usage.loop();
  if (loop.batches > 0 && signs.probed) finding.note("batches_per_second", loop.batches / loop.total_seconds());
}

void note_loader(const Signs& signs, Finding& finding) {
  if (signs.loader == nullptr || signs.usage.loaders.size() < 2) return;
  finding.note(signs.loader->validates ? "validation_loader" : "loader", signs.loader->dataset);
  if (signs.loader->loop_line) finding.note("loader_place", signs.loader->loop_line->place);
}

void bound_by_cores(Finding& finding, double core_ratio) {
  // A worker that is alone also stops for each hand-over, so more of them gain a little more than their number.
  const double gain = 1.1 * core_ratio;
  if (!(gain < finding.max_speedup.value_or(INFINITY))) return;
  finding.remedy_speedups[finding.remedies.front()] = gain;
  if (finding.remedies.size() == 1) finding.max_speedup = gain;
}

void advise_less_work(const Signs& signs, Finding& finding) {
  if (!signs.probed) return;
  const telemetry::Profile& profile = signs.job.probe->profile;
  if (profile_share(profile.loading, "decode") >= kNotableShare)
    finding.note("decode_share", profile_share(profile.loading, "decode"));
  if (profile_share(profile.loading, "transform") >= kNotableShare)
    finding.note("slowest_transform", largest(profile.transforms));
  if (signs.bottleneck != Bottleneck::kStorage && signs.bottleneck != Bottleneck::kCollate)
    advise_native_loader(signs, finding);
  advise_cache(signs, finding);
  const auto spots = loading_hot_spots(signs);
  if (spots.empty() && profile_share(profile.loading, "other") >= kNotableShare)
    finding.note("loading_place", largest(profile.loading_lines));
  if (advise_on(spots, "loading_place", finding) || signs.bottleneck == Bottleneck::kStorage) return;
  if (!spots.empty() && spots.front().share >= kNotableShare && !spots.front().line.place.empty())
    finding.remedies.emplace_back(spots.front().collates ? "collate_whole_rows" : "work_once");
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
    if (signs.loader->takes_workers && std::ranges::count(finding.remedies, "more_workers") > 0)
      finding.remedies.insert(std::ranges::find(finding.remedies, "more_workers") + 1, "auto_workers");
  } else if (given->refusal.empty()) {
    // An edit to the script would be overridden.
    for (std::string& remedy : finding.remedies) {
      if (remedy == "more_workers" || remedy == "fewer_workers") remedy = "other_workers";
    }
  }
}

std::optional<std::string> note_kept(const Signs& signs, Finding& finding) {
  if (!signs.job.probe) return std::nullopt;
  const auto guilt = [](const auto& each) {
    return std::pair(each.second.keeps_batches, each.second.keeping_line.has_value());
  };
  const auto worst = std::ranges::max_element(signs.job.probe->loaders, {}, guilt);
  if (worst == signs.job.probe->loaders.end()) return std::nullopt;
  const auto& line = worst->second.keeping_line;
  if (line) note_line(finding, "keeping_place", *line);
  if (!worst->second.keeps_batches) return std::nullopt;
  return line && line->source.find("cycle(") != std::string::npos ? "restart_loader" : "clone_kept";
}

const telemetry::Inherited* note_inherited(const Signs& signs, Finding& finding) {
  if (!signs.job.probe) return nullptr;
  for (const auto& [key, loader] : signs.job.probe->loaders) {
    if (!loader.inherited) continue;
    finding.note("inherited", fmt::format("{} ({})", loader.inherited->expression, loader.inherited->type));
    return &*loader.inherited;
  }
  return nullptr;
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
