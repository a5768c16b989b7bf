#include "stoker/doctor/telemetry/history.h"

#include <algorithm>

namespace stoker::telemetry {
namespace {

// A job that has been watched for less than this takes its GPU's figure from the driver's own history.
constexpr double kShortWatchSeconds = 5;
constexpr double kDriverHistorySeconds = 10;
constexpr double kLatelySeconds = 3;
constexpr double kFullShare = 0.9;

std::string key_of(const gpu::Card& card) { return card.uuid.empty() ? std::to_string(card.index) : card.uuid; }

CardWindow describe(const Sample& sample, const gpu::Card& card) {
  CardWindow window{.card = card, .unattributed = find_unattributed_memory(sample, card)};
  if (!card.processes) return window;
  for (const gpu::Process& listed : *card.processes) {
    if (const ProcessSample* process = find_gpu_process(sample, listed.pid)) {
      window.holders.push_back({listed.pid, process->user, process->command, listed.memory_bytes, listed.graphics_only,
                                process->own_command.line});
    }
  }
  return window;
}

}  // namespace

const CardWindow* Window::find_card(const std::string& uuid) const {
  const auto found = std::ranges::find_if(cards, [&](const CardWindow& card) { return card.card.uuid == uuid; });
  return found == cards.end() ? nullptr : &*found;
}

void History::add(Sample sample) {
  // A recording that was added to after a reboot starts its clock again.
  if (latest_ && sample.time_seconds < latest_->time_seconds) *this = {};
  if (!latest_) start_seconds_ = sample.time_seconds;
  add_jobs(sample);
  add_cards(sample);
  latest_ = std::move(sample);
}

void History::add_jobs(const Sample& sample) {
  const Sample* before = latest_ ? &*latest_ : nullptr;
  if (sample.scope.launched && !sample.scope.pids.empty()) {
    JobHistory& history = jobs_[{sample.scope.pids.front(), 0}];
    const std::vector<Job> jobs = group_into_jobs(sample, history.probed_cards());
    history.add(jobs.empty() ? Job{.pid = sample.scope.pids.front()} : jobs.front(), before, sample);
    return;
  }
  decltype(jobs_) alive;
  for (const Job& job : group_into_jobs(sample)) {
    const std::pair key(job.pid, job.start_seconds);
    const auto known = jobs_.find(key);
    JobHistory& history = alive[key];
    if (known != jobs_.end()) history = std::move(known->second);
    history.add(job, known != jobs_.end() ? before : nullptr, sample);
  }
  // A job that was asked for is reported even if it ends during the watch.
  for (auto& [key, history] : jobs_) {
    if (sample.scope.pids.empty() || alive.contains(key) || sample.find(key.first) != nullptr) continue;
    history.add(Job{.pid = key.first}, before, sample);
    alive[key] = std::move(history);
  }
  jobs_ = std::move(alive);
}

void History::add_cards(const Sample& sample) {
  // A launched job's report shows the cards as they were while it ran, not emptied by its end.
  const bool keep_latest = sample.scope.launched && !jobs_.empty() && jobs_.begin()->second.has_left_its_cards();
  const double oldest_seconds = sample.time_seconds - std::max(sample.scope.window_seconds, kDriverHistorySeconds);
  decltype(cards_) present;
  for (const gpu::Card& card : sample.gpu.cards) {
    CardHistory& history = present[key_of(card)];
    const auto known = cards_.find(key_of(card));
    if (known != cards_.end()) history = std::move(known->second);
    if (!keep_latest || known == cards_.end()) history.latest = describe(sample, card);

    for (const gpu::UtilPoint& point : card.util_history) {
      const double time_seconds = sample.time_seconds - point.age_seconds;
      history.points.push_back({time_seconds, point.percent / 100.0});
      if (point.percent > 0 || !history.idle_since_seconds) history.idle_since_seconds = time_seconds;
    }
    if (!busy_share(card)) history.idle_since_seconds.reset();
    while (!history.points.empty() && history.points.front().time_seconds < oldest_seconds) history.points.pop_front();
  }
  cards_ = std::move(present);
}

std::optional<double> History::mean_busy_share(const std::string& uuid, double seconds) const {
  Mean mean;
  if (const auto card = cards_.find(uuid); card != cards_.end()) {
    for (const BusyPoint& point : card->second.points) {
      if (point.time_seconds >= latest_->time_seconds - seconds) mean.add(point.share, 1);
    }
  }
  return mean.value();
}

void History::fill_from_card_history(JobWindow& job) const {
  std::optional<double> cards_idle_seconds;
  for (const CardHold& hold : job.job.cards) {
    const auto card = cards_.find(hold.uuid);
    const auto since = card == cards_.end() ? std::nullopt : card->second.idle_since_seconds;
    const double seconds = since ? latest_->time_seconds - *since : 0;
    cards_idle_seconds = std::min(cards_idle_seconds.value_or(job.age_seconds), seconds);
  }
  if (cards_idle_seconds > 0.0) job.gpu_idle_seconds = std::max(job.gpu_idle_seconds, cards_idle_seconds);

  if (latest_->scope.launched || job.usage.seconds >= kShortWatchSeconds) return;
  Mean over_cards;
  for (auto& [uuid, card] : job.usage.cards) {
    auto share = mean_busy_share(uuid, std::min(kDriverHistorySeconds, job.age_seconds));
    if (!share) return;
    // A card that is full now was idle earlier for a start-up or a checkpoint, which has passed.
    const auto lately = mean_busy_share(uuid, kLatelySeconds);
    if (lately >= kFullShare) share = lately;
    card.busy_share = {};
    card.busy_share.add(share, job.usage.seconds);
    over_cards.add(share, job.usage.seconds);
  }
  job.usage.means[static_cast<std::size_t>(Reading::kGpuShare)] = over_cards;
}

Window History::window() const {
  if (!latest_) return {};
  const Sample& now = *latest_;
  const double watched_seconds = now.time_seconds - start_seconds_;
  Window window{.scope = now.scope,
                .host_name = now.machine.host_name,
                .unix_seconds = now.unix_seconds,
                .seconds = now.scope.launched ? watched_seconds : std::min(watched_seconds, now.scope.window_seconds),
                .hides_processes = now.machine.hides_processes,
                .gpu_obstacle = now.gpu.obstacle};
  for (const auto& [key, history] : jobs_) fill_from_card_history(window.jobs.emplace_back(history.window(now)));
  for (const gpu::Card& card : now.gpu.cards) {
    const CardHistory& history = cards_.at(key_of(card));
    CardWindow& shown = window.cards.emplace_back(history.latest);
    shown.busy_share = mean_busy_share(key_of(card), std::max(window.seconds, kDriverHistorySeconds));
    if (history.idle_since_seconds) shown.idle_seconds = now.time_seconds - *history.idle_since_seconds;
    if (now.scope.launched && !window.jobs.empty() && window.jobs.front().usage.cards.contains(card.uuid)) {
      shown.busy_share = window.jobs.front().usage.cards.at(card.uuid).busy_share.value();
    }
  }
  return window;
}

}  // namespace stoker::telemetry
