#include "stoker/doctor/tui/screen.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <limits>
#include <span>

#include "stoker/base/text.h"
#include "stoker/doctor/diagnose/free_cards.h"
#include "stoker/doctor/report/gpu_gaps.h"
#include "stoker/doctor/tui/job_page.h"
#include "stoker/doctor/tui/overview.h"
#include "stoker/doctor/tui/phrases.h"

namespace stoker::tui {
namespace {

constexpr int kFewestColumns = 40;
constexpr int kFewestRows = 6;

using Entry = std::pair<std::string_view, std::string_view>;

constexpr auto kHelp = std::to_array<Entry>({
    {"up down", "Select a job, or scroll (also k, j, Page Up and Page Down)"},
    {"Enter", "Expand the job: evidence, fix, larger graphs and its workers"},
    {"s", "Sort the cards by index, free memory, utilisation or user"},
    {"m", "Show only my jobs"},
    {"p", "Pause the screen (also Space)"},
    {"- +", "Show more time in the graphs, or less"},
    {"Esc q", "Go back; quit"},
    {"", ""},
    {"gpu",
     "The share of the last 30 seconds in which a kernel ran. Its graph has a column for each of the driver's "
     "periods."},
    {"cpu", "The cores that the job uses, of those that its mask and quota allow"},
    {"RAM", "Host memory with shared pages counted once; + marks a lower bound"},
    {"?", "Unknown, never zero. Another user's read rate always is."},
    {"", ""},
    {"working", "The GPU is kept busy"},
    {"starved", "The GPU waits for data"},
    {"idle", "It holds GPU memory, and has run nothing for ten seconds or more"},
    {"orphaned", "Workers of a dead job keep its GPU memory"},
    {"unclear", "Readings from outside do not decide; `stoker run` can see more"},
});

std::string clock_time(double unix_seconds, bool with_date) {
  const auto seconds = static_cast<std::time_t>(std::clamp(unix_seconds, 0.0, 1e11));
  std::tm local{};
  std::array<char, 32> text{};
  ::localtime_r(&seconds, &local);
  return {text.data(), std::strftime(text.data(), text.size(), with_date ? "%F %T" : "%T", &local)};
}

Line title(const Model& model, const View& view, int columns) {
  constexpr std::array kOrders = {"", "by free memory", "by utilisation", "by user"};
  Line right;
  const auto flag = [&](bool is_on, std::string_view text) {
    if (is_on) right.add(text, Style::kWarning).add("  ");
  };
  flag(view.order != Order::kIndex, kOrders.at(static_cast<std::size_t>(view.order)));
  flag(view.only_mine, "only mine");
  flag(view.is_replay, view.has_ended ? "end of recording" : "replay");
  flag(view.paused, "paused");
  right.add(clock_time(model.window.unix_seconds, view.is_replay), Style::kFaint);

  Line left("stoker top  ", Style::kStrong);
  left.add(model.window.host_name);
  if (!model.driver_version.empty()) left.add("  driver " + model.driver_version, Style::kFaint);
  return left.fit(std::max(columns - right.width() - 1, 0), view.glyphs.ellipsis).add(" ").add(right);
}

// Which card to take, and why readings are missing.
Lines notes(const Model& model, int columns) {
  Lines lines;
  const auto free_cards = diagnose::rank_free_cards(model.window.cards, {});
  if (!free_cards.empty()) {
    const telemetry::CardWindow& best = *free_cards.front();
    lines.emplace_back("Freest: ", Style::kFaint)
        .add(fmt::format("GPU {}, with {} free and {} busy.", best.card.index,
                         size_or_unknown(best.card.memory_free_bytes), percent(best.busy_share)));
  } else if (!model.window.cards.empty()) {
    lines.emplace_back("No card is free. `stoker pick --wait -- COMMAND` starts when one is.", Style::kFaint);
  }
  for (const std::string& gap : report::explain_gaps(model.window))
    append(lines, wrap({}, gap, 2, columns, Style::kWarning));
  return lines;
}

Line key_hints(Page page) {
  constexpr auto kOverview = std::to_array<Entry>({{"?", "help"},
                                                   {"q", "quit"},
                                                   {"up/down", "select"},
                                                   {"Enter", "expand"},
                                                   {"s", "sort"},
                                                   {"m", "mine"},
                                                   {"p", "pause"}});
  constexpr auto kOther =
      std::to_array<Entry>({{"Esc", "back"}, {"q", "quit"}, {"up/down", "scroll"}, {"-/+", "zoom"}, {"p", "pause"}});
  Line line;
  for (const auto& [key, meaning] : page == Page::kOverview ? std::span<const Entry>(kOverview) : kOther) {
    line.add(key, Style::kStrong).add(fmt::format(" {}  ", meaning), Style::kFaint);
  }
  return line;
}

Lines help_page(int columns) {
  constexpr int kIndent = 11;
  Lines lines;
  for (const auto& [term, meaning] : kHelp)
    append(lines, wrap(Line(term, Style::kStrong).pad_to(kIndent), meaning, kIndent, columns));
  return lines;
}

Lines scrolled(Lines lines, int& scroll, int rows) {
  if (std::ssize(lines) <= rows) {
    scroll = 0;
    return lines;
  }
  const int total = std::ssize(lines);
  const int shown = rows - 1;
  scroll = std::clamp(scroll, 0, total - shown);
  lines = Lines(lines.begin() + scroll, lines.begin() + scroll + shown);
  lines.emplace_back(fmt::format("rows {}-{} of {}", scroll + 1, scroll + shown, total), Style::kFaint);
  return lines;
}

Lines body(const Model& model, View& view, int columns, int rows) {
  const auto job = selected_job(model, view);
  if (view.page == Page::kHelp) return scrolled(help_page(columns), view.scroll, rows);
  if (view.page == Page::kJob && job) return scrolled(job_page(model, view, *job, columns), view.scroll, rows);

  // The cards come first: notes get what they leave, or a quarter.
  Lines foot = notes(model, columns);
  foot.resize(std::min<int>(foot.size(), std::max<int>(rows / 4, rows - 1 - std::ssize(model.window.cards) - 4)));
  const int overview_rows = rows - static_cast<int>(foot.size());
  Lines lines = overview(model, view, columns, overview_rows);
  lines.resize(overview_rows);
  append(lines, std::move(foot));
  return lines;
}

}  // namespace

Lines compose_screen(const Model& model, View& view, int columns, int rows) {
  Lines lines;
  if (columns < kFewestColumns || rows < kFewestRows) {
    lines = wrap({}, fmt::format("Too small: stoker top needs {}x{}.", kFewestColumns, kFewestRows), 0, columns);
  } else {
    lines = {title(model, view, columns)};
    append(lines, body(model, view, columns, rows - 2));
    lines.resize(rows - 1);
    lines.push_back(key_hints(view.page));
  }
  lines.resize(rows);
  for (Line& line : lines) {
    if (line.width() > columns) line.fit(columns, view.glyphs.ellipsis);
  }
  return lines;
}

std::string compose_table(const Model& model, const View& view, int columns) {
  columns = std::max(columns, kFewestColumns);
  Lines lines = {title(model, view, columns)};
  append(lines, overview(model, view, columns, std::numeric_limits<int>::max()));
  if (Lines foot = notes(model, columns); !foot.empty()) {
    lines.emplace_back();
    append(lines, std::move(foot));
  }
  std::string text;
  for (const Line& line : lines) text.append(line.text()).append("\n");
  return text;
}

}  // namespace stoker::tui
