#include "stoker/cli/pick.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <deque>
#include <set>
#include <thread>

#include "stoker/base/clock.h"
#include "stoker/base/error.h"
#include "stoker/base/text.h"
#include "stoker/cli/exit_status.h"
#include "stoker/cli/output.h"
#include "stoker/cli/reports.h"
#include "stoker/doctor/diagnose/free_cards.h"
#include "stoker/doctor/gpu/claim.h"
#include "stoker/doctor/gpu/source.h"
#include "stoker/doctor/gpu/visible_devices.h"
#include "stoker/doctor/launch/spawn.h"
#include "stoker/doctor/report/gpu_gaps.h"
#include "stoker/doctor/telemetry/history.h"
#include "stoker/host/usable_memory.h"

namespace stoker::cli {
namespace {

using Cards = std::vector<telemetry::CardWindow>;

// Memory that was taken this recently still counts: its job may only be between two phases.
constexpr double kWindowSeconds = 10;
constexpr double kStepSeconds = 0.25;
constexpr double kWaitingStepSeconds = 1;
constexpr double kWatchSeconds = 0.5;
constexpr double kWatchWithoutHistorySeconds = 3;

void sleep_seconds(double seconds) { std::this_thread::sleep_for(std::chrono::duration<double>(seconds)); }

// It holds the one context of a card in exclusive mode, and takes any number of clients.
bool is_mps_server(const gpu::Process& process) {
  const auto stat = host::ProcFs().stat(process.pid);
  return stat && stat->name.starts_with("nvidia-cuda-mps");
}

class CardWatch {
 public:
  // Returns once there is enough to judge by. Throws Error if there are no cards.
  CardWatch() {
    const gpu::Snapshot& first = look();
    if (first.obstacle) throw Error("there is no GPU to pick: {}", report::explain_driver(*first.obstacle));
    if (first.cards.empty()) throw Error("there is no GPU to pick: the driver lists none");
    const bool lacks_history =
        std::ranges::any_of(first.cards, [](const auto& card) { return card.util_history.size() == 1; });
    const double end_seconds = monotonic_seconds() + (lacks_history ? kWatchWithoutHistorySeconds : kWatchSeconds);
    while (monotonic_seconds() < end_seconds) {
      sleep_seconds(kStepSeconds);
      look();
    }
  }

  const gpu::Snapshot& look() {
    gpu::Snapshot snapshot = source_->read();
    for (gpu::Card& card : snapshot.cards) {
      if (const auto memory = card.shares_host_memory() ? host::usable_memory() : std::nullopt) {
        card.memory_total_bytes = memory->total_bytes;
        card.memory_free_bytes = memory->available_bytes;
      }
      if (card.most_contexts == 1 && card.processes && std::ranges::any_of(*card.processes, is_mps_server)) {
        card.most_contexts.reset();
      }
    }
    const double now = monotonic_seconds();
    history_.add({.time_seconds = now, .scope = {.window_seconds = kWindowSeconds}, .gpu = snapshot});
    while (!recent_.empty() && recent_.front().first < now - kWindowSeconds) recent_.pop_front();
    return recent_.emplace_back(now, snapshot).second;
  }

  const std::vector<gpu::Card>& latest() const { return recent_.back().second.cards; }

  // Each with the least free memory that it had in the window.
  Cards cards(const std::vector<int>& indexes) const {
    Cards cards = history_.window().cards;
    std::erase_if(cards, [&](const auto& card) { return std::ranges::count(indexes, card.card.index) == 0; });
    for (telemetry::CardWindow& card : cards) {
      for (const auto& [seconds, snapshot] : recent_) {
        const auto free_then = snapshot.cards.at(card.card.index).memory_free_bytes;
        if (free_then) card.card.memory_free_bytes = std::min(card.card.memory_free_bytes, free_then);
      }
    }
    return cards;
  }

 private:
  std::unique_ptr<gpu::Source> source_ = gpu::open_nvml();
  telemetry::History history_;
  std::deque<std::pair<double, gpu::Snapshot>> recent_;
};

std::vector<int> allowed_indexes(const std::vector<gpu::Card>& cards) {
  const char* const setting = std::getenv("CUDA_VISIBLE_DEVICES");
  if (setting == nullptr) {
    std::vector<int> all(cards.size());
    std::ranges::transform(cards, all.begin(), &gpu::Card::index);
    return all;
  }
  const char* const order = std::getenv("CUDA_DEVICE_ORDER");
  const gpu::VisibleDevices visible = gpu::resolve_visible_devices(setting, order != nullptr ? order : "", cards);
  if (visible.indexes.empty()) {
    throw Error("CUDA_VISIBLE_DEVICES is \"{}\", which leaves no whole card to pick; unset it to pick among all",
                setting);
  }
  if (visible.is_guess) {
    throw Error(
        "the cards differ, so only CUDA knows which CUDA_VISIBLE_DEVICES={} means; name them by UUID, or set "
        "CUDA_DEVICE_ORDER=PCI_BUS_ID",
        setting);
  }
  return visible.indexes;
}

void refuse_the_impossible(const Cards& cards, const PickOptions& options) {
  const auto could_fit = [&](const telemetry::CardWindow& window) {
    const gpu::Card& card = window.card;
    return !card.mig && card.most_contexts != 0 &&
           card.memory_total_bytes.value_or(UINT64_MAX) >= options.memory_bytes.value_or(0);
  };
  const auto count = std::ranges::count_if(cards, could_fit);
  if (count >= options.count) return;
  throw Error("there is no use waiting: only {} of the {} cards could ever fit, and --count is {}", count, cards.size(),
              options.count);
}

struct Choice {
  std::vector<const telemetry::CardWindow*> cards;
  std::vector<UniqueFd> claims;
  std::set<int> starting;  // claimed by a command that has not reached them yet
};

Choice choose(const Cards& cards, const diagnose::CardNeeds& needs, std::size_t count) {
  Choice choice;
  std::vector<const telemetry::CardWindow*> shared;
  for (const telemetry::CardWindow* card : diagnose::rank_free_cards(cards, needs)) {
    if (choice.cards.size() == count) break;
    const auto& processes = card->card.processes;
    const bool is_in_use =
        (processes && !std::ranges::all_of(*processes, &gpu::Process::graphics_only)) || card->busy_share > 0.0;
    if (auto claim = gpu::try_claim(card->card.uuid)) {
      choice.cards.push_back(card);
      choice.claims.push_back(std::move(*claim));
    } else if (is_in_use) {
      shared.push_back(card);
    } else {
      choice.starting.insert(card->card.index);
    }
  }
  // A claimed card that is in use has room by its readings, but may be about to lose it: it comes last.
  shared.resize(std::min(shared.size(), count - choice.cards.size()));
  choice.cards.insert(choice.cards.end(), shared.begin(), shared.end());
  std::ranges::sort(choice.cards, {}, [](const auto* card) { return card->card.index; });
  return choice;
}

std::string describe(const telemetry::CardWindow& window) {
  const auto free_bytes = window.card.memory_free_bytes;
  return fmt::format("GPU {}: {} free, {} busy", window.card.index, free_bytes ? format_bytes(*free_bytes) : "?",
                     window.busy_share ? fmt::format("{:.0f}%", *window.busy_share * 100) : "?");
}

void explain_refusal(const Cards& cards, const diagnose::CardNeeds& needs, const Choice& choice) {
  const std::string wanted = needs.memory_bytes ? format_bytes(*needs.memory_bytes) : "a quarter (see --memory)";
  const std::array<std::string, 5> reasons = {"it does not answer", "it is split by MIG",
                                              "its compute mode allows no more processes",
                                              "less is free than " + wanted, "too busy"};
  for (const telemetry::CardWindow& card : cards) {
    const auto unfit = diagnose::why_unfit(card, needs);
    const char* reason =
        choice.starting.contains(card.card.index) ? "it has just been picked for another command" : "it fits";
    print(stderr,
          fmt::format("  {}: {}\n", describe(card), unfit ? reasons.at(static_cast<std::size_t>(*unfit)) : reason));
  }
}

int use(const Choice& choice, const PickOptions& options) {
  std::vector<std::string> names;
  names.reserve(choice.cards.size());
  for (const telemetry::CardWindow* card : choice.cards) {
    names.push_back(options.by_number ? std::to_string(card->card.index) : card->card.uuid);
  }
  const std::string list = fmt::format("{}", fmt::join(names, ","));
  std::vector<std::string> command = options.command;
  if (command.empty()) {
    print_result(list + "\n");
    return 0;
  }
  for (const telemetry::CardWindow* card : choice.cards) warn("picked " + describe(*card));
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  ::setenv("CUDA_VISIBLE_DEVICES", list.c_str(), 1);
  // Or CUDA would number unlike cards by their speed.
  if (options.by_number) ::setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);
  ::execvp(arguments.front(), arguments.data());
  const launch::SpawnError error(command.front(), errno);
  warn(error.what());
  return error.error_number() == ENOENT ? kNotFoundStatus : kCannotExecuteStatus;
}

}  // namespace

int pick(const PickOptions& options) {
  const diagnose::CardNeeds needs{options.memory_bytes, options.most_util_percent / 100.0};
  CardWatch watch;
  const std::vector<int> allowed = allowed_indexes(watch.latest());
  if (options.wait) refuse_the_impossible(watch.cards(allowed), options);

  for (bool is_first = true;; is_first = false) {
    const Cards cards = watch.cards(allowed);
    Choice choice = choose(cards, needs, options.count);
    if (std::ssize(choice.cards) == options.count) return use(choice, options);
    choice.claims.clear();
    if (is_first) {
      const std::string shortage =
          options.count == 1 ? "no card fits" : fmt::format("fewer than {} cards fit", options.count);
      warn(shortage + (options.wait ? "; waiting" : "; --wait waits for that to change"));
      explain_refusal(cards, needs, choice);
    }
    if (!options.wait) return kErrorStatus;
    sleep_seconds(kWaitingStepSeconds);
    watch.look();
  }
}

}  // namespace stoker::cli
