#include "stoker/doctor/tui/view.h"

#include <algorithm>
#include <array>
#include <utility>

namespace stoker::tui {
namespace {

constexpr std::array kPeriodsPerColumn = {1, 3, 6, 15, 60};
constexpr int kPageStep = 10;

void sort_groups(std::vector<Group>& groups, const Model& model, Order order) {
  if (order == Order::kFreeMemory) {
    std::ranges::stable_sort(groups, std::greater(), [](const Group& g) { return g.card->card.memory_free_bytes; });
  } else if (order == Order::kUtilisation) {
    std::ranges::stable_sort(groups, std::greater(), [](const Group& g) { return g.card->busy_share; });
  } else if (order == Order::kUser) {
    std::ranges::stable_sort(groups, {}, [&](const Group& g) {
      return std::pair(g.jobs.empty(), g.jobs.empty() ? "" : model.window.jobs[g.jobs.front()].job.user);
    });
  }
}

std::vector<Selection> selectable(const Model& model, const View& view) {
  std::vector<Selection> all;
  for (const Group& group : group_by_card(model, view)) {
    if (group.jobs.empty()) all.push_back(selection_of(model, group, std::nullopt));
    for (const std::size_t job : group.jobs) all.push_back(selection_of(model, group, job));
  }
  return all;
}

void move_selection(const Model& model, View& view, int steps) {
  const std::vector<Selection> all = selectable(model, view);
  auto current = std::ranges::find(all, view.selection);
  if (current == all.end() && view.selection.pid) current = std::ranges::find(all, view.selection.pid, &Selection::pid);
  if (current == all.end()) {
    if (view.page == Page::kJob) view.page = Page::kOverview;
    if (view.selection.card_index) current = std::ranges::find(all, view.selection.card_index, &Selection::card_index);
  }
  const std::ptrdiff_t position = current == all.end() ? 0 : current - all.begin() + steps;
  view.selection = all.empty() ? Selection() : all[std::clamp<std::ptrdiff_t>(position, 0, std::ssize(all) - 1)];
}

void toggle_page(View& view, Page page) {
  view.page = view.page == page ? Page::kOverview : page;
  view.scroll = 0;
}

}  // namespace

const telemetry::CardHold* hold_on(const telemetry::Job& job, const gpu::Card& card) {
  const auto hold = std::ranges::find(job.cards, card.index, &telemetry::CardHold::index);
  return hold == job.cards.end() ? nullptr : &*hold;
}

std::vector<Group> group_by_card(const Model& model, const View& view) {
  const auto& jobs = model.window.jobs;
  const auto jobs_where = [&](const auto& condition) {
    std::vector<std::size_t> found;
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      if ((!view.only_mine || jobs[i].job.uid == view.uid) && condition(jobs[i].job)) found.push_back(i);
    }
    return found;
  };
  std::vector<Group> groups;
  for (const telemetry::CardWindow& card : model.window.cards) {
    Group group{&card, jobs_where([&](const telemetry::Job& job) { return hold_on(job, card.card) != nullptr; })};
    std::ranges::stable_sort(group.jobs, std::greater(),
                             [&](std::size_t i) { return hold_on(jobs[i].job, card.card)->memory_bytes; });
    if (!view.only_mine || !group.jobs.empty()) groups.push_back(std::move(group));
  }
  sort_groups(groups, model, view.order);
  Group rest{nullptr, jobs_where([](const telemetry::Job& job) { return job.cards.empty(); })};
  if (!rest.jobs.empty()) groups.push_back(std::move(rest));
  return groups;
}

Selection selection_of(const Model& model, const Group& group, std::optional<std::size_t> job) {
  Selection selection;
  if (group.card != nullptr) selection.card_index = group.card->card.index;
  if (job) selection.pid = model.window.jobs[*job].job.pid;
  return selection;
}

std::optional<std::size_t> selected_job(const Model& model, const View& view) {
  for (std::size_t i = 0; i < model.window.jobs.size(); ++i) {
    if (model.window.jobs[i].job.pid == view.selection.pid) return i;
  }
  return std::nullopt;
}

TimeAxis time_axis(const Model& model, const View& view, int columns) {
  // The driver's latest period is not over yet.
  return {Trace::slot_at(model.time_seconds) - model.slots_per_period,
          model.slots_per_period * kPeriodsPerColumn.at(view.zoom), columns};
}

void apply(Action action, const Model& model, View& view) {
  int steps = 0;
  switch (action) {
    case Action::kUp:
    case Action::kDown:
      steps = action == Action::kDown ? 1 : -1;
      break;
    case Action::kPageUp:
    case Action::kPageDown:
      steps = action == Action::kPageDown ? kPageStep : -kPageStep;
      break;
    case Action::kExpand:
      if (selected_job(model, view)) toggle_page(view, Page::kJob);
      break;
    case Action::kHelp:
      toggle_page(view, Page::kHelp);
      break;
    case Action::kBack:
      view.page = Page::kOverview;
      break;
    case Action::kSort:
      view.order = view.order == Order::kUser ? Order::kIndex : static_cast<Order>(static_cast<int>(view.order) + 1);
      break;
    case Action::kMine:
      view.only_mine = !view.only_mine;
      break;
    case Action::kPause:
      view.paused = !view.paused;
      break;
    case Action::kZoomIn:
    case Action::kZoomOut:
      view.zoom = std::clamp<int>(view.zoom + (action == Action::kZoomOut ? 1 : -1), 0, kPeriodsPerColumn.size() - 1);
      break;
    case Action::kNone:
    case Action::kQuit:
      break;
  }
  if (view.page != Page::kOverview) view.scroll += std::exchange(steps, 0);
  move_selection(model, view, steps);
}

}  // namespace stoker::tui
