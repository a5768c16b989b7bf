#include "stoker/doctor/tui/overview.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "stoker/base/text.h"
#include "stoker/doctor/report/gpu_gaps.h"
#include "stoker/doctor/report/wording.h"
#include "stoker/doctor/tui/phrases.h"

namespace stoker::tui {
namespace {

// How much is said of each job, from most to least.
enum class Detail : std::uint8_t { kSpacious, kFacts, kVerdict, kCutVerdict, kJobRow, kCardRow };

constexpr int kIndent = 4;
constexpr int kMemoryColumns = 14;
constexpr int kFigureColumns = 14;
constexpr int kVerdictColumns = 9;

Style holder_style(std::size_t position) {
  return std::array{Style::kHolder1, Style::kHolder2, Style::kHolder3}[position % 3];
}

class Builder {
 public:
  Builder(const Model& model, const View& view, int columns, Detail detail)
      : model_(model),
        view_(view),
        detail_(detail),
        columns_(columns),
        axis_(time_axis(model, view, columns < 60 ? 0 : 18 + (columns - 80) * 6 / 10)),
        left_columns_(columns - kMemoryColumns - kFigureColumns - axis_.columns),
        described_(model.window.jobs.size()) {}

  Line headings() const {
    const std::string span = "LAST " + short_duration(axis_.seconds());
    Line left(model_.window.cards.empty() ? "    JOB" : "GPU");
    return row(left, model_.window.cards.empty() ? "" : "GPU MEMORY", "IN USE",
               Line(axis_.columns >= std::ssize(span) ? span : ""))
        .restyle(Style::kFaint);
  }

  void add(const Group& group) {
    if (detail_ == Detail::kSpacious && !lines_.empty()) lines_.emplace_back();
    if (group.card != nullptr) {
      add_card_row(group);
      if (detail_ == Detail::kCardRow) return;
    } else if (!model_.window.cards.empty()) {
      lines_.emplace_back("Not on a GPU", Style::kStrong);
    }
    for (std::size_t position = 0; position < group.jobs.size(); ++position) add_job(group, position);
    if (group.card != nullptr && !view_.only_mine) add_other_holders(group);
  }

  Lines& lines() { return lines_; }
  int selected_row() const { return selected_row_; }

 private:
  // `left` may also take the room that `memory` does not need.
  Line row(Line left, std::string_view memory, std::string_view figure, const Line& graph) const {
    left.fit(left_columns_ + kMemoryColumns - std::ssize(memory) - 1, view_.glyphs.ellipsis);
    return left.add(fmt::format(" {}{:>{}} ", memory, figure, kFigureColumns - 1)).add(graph);
  }

  Line graph(const std::map<int, Trace>& traces, int key, Style style) const {
    const auto found = traces.find(key);
    return draw_graph(found == traces.end() ? nullptr : &found->second, axis_, 1, style, view_.glyphs).front();
  }

  // The text of `label`, highlighted if it stands for the selection.
  Line selectable(Line label, const Group& group, std::optional<std::size_t> job) {
    if (selection_of(model_, group, job) != view_.selection) return label;
    selected_row_ = std::ssize(lines_);
    return label.restyle(Style::kSelected);
  }

  // A stretch for each job in the order of their rows, then whatever else is in use.
  Line memory_bar(const Group& group, int columns) const {
    const gpu::Card& card = group.card->card;
    Line bar;
    if (!card.memory_used_bytes || card.memory_total_bytes.value_or(0) == 0) return bar;
    const auto extend = [&](std::uint64_t bytes, std::string_view glyph, Style style) {
      const double share = std::min(static_cast<double>(bytes) / static_cast<double>(*card.memory_total_bytes), 1.0);
      while (bar.width() < std::lround(share * columns)) bar.add_glyph(glyph, style);
    };
    std::uint64_t held = 0;
    for (std::size_t i = 0; i < group.jobs.size(); ++i) {
      held += hold_on(model_.window.jobs[group.jobs[i]].job, card)->memory_bytes.value_or(0);
      extend(std::min(held, *card.memory_used_bytes), view_.glyphs.holders[i % 3], holder_style(i));
    }
    extend(*card.memory_used_bytes, group.card->unattributed ? "?" : "-", Style::kPlain);
    extend(*card.memory_total_bytes, view_.glyphs.free, Style::kFaint);
    return bar;
  }

  // With no rows for jobs, a card names the selected one of them, or else its largest.
  Line main_holder(const Group& group, int columns) {
    auto job = std::ranges::find_if(group.jobs,
                                    [&](std::size_t i) { return selection_of(model_, group, i) == view_.selection; });
    if (job == group.jobs.end()) job = group.jobs.begin();
    const std::string more = group.jobs.size() > 1 ? fmt::format(" +{}", group.jobs.size() - 1) : "";
    const telemetry::JobWindow& window = model_.window.jobs[*job];
    const PlainVerdict verdict = plain_verdict(window, model_.diagnoses[*job]);
    Line name(truncate_width(printable(window.job.user), columns - kVerdictColumns - std::ssize(more),
                             view_.glyphs.ellipsis));
    Line line(fmt::format("{:{}}", verdict.word, kVerdictColumns), verdict.style);
    return line.add(selectable(name, group, *job)).add(more, Style::kFaint);
  }

  // As much of the temperature and the power as fits.
  static Line sensors(const gpu::Card& card, int columns) {
    const auto figure = [](std::optional<int> value) { return value ? std::to_string(*value) : "?"; };
    const bool slowed = (card.clock_reasons.value_or(0) & gpu::kSlowdownFaults) != 0;
    Line line;
    for (const std::string& reading : {figure(card.temperature_celsius) + 'C', figure(card.power_watts) + 'W'}) {
      if (line.width() + 5 <= columns) line.add(fmt::format("{:>4} ", reading), slowed ? Style::kBad : Style::kFaint);
    }
    return line;
  }

  void add_card_row(const Group& group) {
    const gpu::Card& card = group.card->card;
    const int name_columns = left_columns_ >= 50 ? 16 : 10;
    Line left(fmt::format("{:>3} ", card.index), Style::kStrong);
    const std::string name = truncate_width(printable(short_name(card)), name_columns, view_.glyphs.ellipsis);
    left.add(selectable(Line(name, Style::kStrong), group, std::nullopt)).pad_to(kIndent + name_columns + 1);
    const bool names_holder = detail_ == Detail::kCardRow && !group.jobs.empty();
    left.add(sensors(card, left_columns_ - left.width() - (detail_ == Detail::kCardRow ? 20 : 12)));
    const int room = left_columns_ - left.width();
    left.add(names_holder ? main_holder(group, room) : memory_bar(group, room));
    const std::string util =
        fmt::format("gpu {:>7}", percent(card.util_percent ? group.card->busy_share : std::nullopt));
    lines_.push_back(row(left, memory_in_use(card), util, graph(model_.card_traces, card.index, Style::kGood)));
  }

  void add_job(const Group& group, std::size_t position) {
    const std::size_t index = group.jobs[position];
    const telemetry::JobWindow& window = model_.window.jobs[index];
    const telemetry::Job& job = window.job;
    const PlainVerdict verdict = plain_verdict(window, model_.diagnoses[index]);
    // A job on several cards is described under the first.
    const bool describe = detail_ < Detail::kJobRow && !described_[index];
    described_[index] = true;

    Line left("  ");
    left.add(group.card != nullptr ? view_.glyphs.holders[position % 3] : " ", holder_style(position)).add(" ");
    if (!describe) left.add(fmt::format("{:{}}", verdict.word, kVerdictColumns), verdict.style);
    left.add(selectable(Line(fmt::format("{} {}", job.user, job.pid)), group, index))
        .add(" ")
        .add(short_command(job.command));
    const std::string memory =
        group.card != nullptr ? size_or_unknown(hold_on(job, group.card->card)->memory_bytes) : "";
    lines_.push_back(row(left, memory, fmt::format("cpu {:>7}", cores_in_use(window)),
                         graph(model_.job_traces, job.pid, Style::kCpu)));
    if (describe) add_description(window, model_.diagnoses[index], verdict);
  }

  void add_description(const telemetry::JobWindow& job, const diagnose::Diagnosis& diagnosis, PlainVerdict verdict) {
    if (detail_ <= Detail::kFacts) {
      lines_.push_back(Line().pad_to(kIndent).add(join(job_facts(job), view_.glyphs.separator), Style::kFaint));
    }
    Line lead = Line().pad_to(kIndent).add(verdict.word, verdict.style).add(": ");
    const std::string why = job.timeline.empty()
                                ? "rates come with the next sample."
                                : report::word(diagnosis.findings.front(), job, view_.language).summary;
    append(lines_, detail_ <= Detail::kVerdict ? wrap(lead, why, kIndent, columns_) : Lines{lead.add(why)});
  }

  void add_other_holders(const Group& group) {
    const auto add_row = [&](const std::string& text, std::optional<std::uint64_t> bytes) {
      lines_.push_back(row(Line(text), size_or_unknown(bytes), "", {}).restyle(Style::kFaint));
    };
    for (const telemetry::Holder& holder : group.card->holders) {
      const auto is_in = [&](std::size_t i) {
        return std::ranges::count(model_.window.jobs[i].job.pids(), holder.pid) > 0;
      };
      if (detail_ > Detail::kCutVerdict || std::ranges::any_of(group.jobs, is_in)) continue;
      add_row(fmt::format("  - {} {} {}", holder.user, holder.pid, short_command(holder.command)), holder.memory_bytes);
    }
    if (const auto& memory = group.card->unattributed) {
      lines_.emplace_back(fmt::format("  ? {}: {}", format_bytes(memory->bytes), report::explain_unattributed(*memory)),
                          Style::kWarning);
    }
  }

  const Model& model_;
  const View& view_;
  Detail detail_;
  int columns_;
  TimeAxis axis_;
  int left_columns_;
  std::vector<bool> described_;
  Lines lines_;
  int selected_row_ = 0;
};

// `groups` in as much detail as fits in `room` rows, or else the part of them around the selection.
Lines fit_groups(const Model& model, const View& view, std::span<const Group> groups, int columns, std::size_t room) {
  for (Detail detail = Detail::kSpacious;; detail = static_cast<Detail>(static_cast<int>(detail) + 1)) {
    const bool is_last = detail == Detail::kCardRow;
    Builder builder(model, view, columns, detail);
    Lines& lines = builder.lines();
    for (const Group& group : groups) {
      if (is_last || lines.size() <= room) builder.add(group);
    }
    if (lines.size() <= room) return std::move(lines);
    if (!is_last) continue;
    const std::size_t shown = std::max<std::size_t>(room - 1, 1);
    const std::size_t first = std::min(builder.selected_row() / shown * shown, lines.size() - shown);
    Lines part(lines.begin() + first, lines.begin() + first + shown);
    part.emplace_back(fmt::format("    rows {}-{} of {}", first + 1, first + shown, lines.size()), Style::kFaint);
    return part;
  }
}

}  // namespace

Lines overview(const Model& model, const View& view, int columns, int rows) {
  const std::vector<Group> groups = group_by_card(model, view);
  if (groups.empty()) return {Line(view.only_mine ? "You have no jobs here." : "No training job is running.")};
  const std::size_t room = std::max(rows - 1, 1);

  // Jobs that are on no card get the rows that the cards leave, and never cost them more than three.
  const bool has_rest = groups.size() > 1 && groups.back().card == nullptr;
  const std::size_t reserved = has_rest ? std::min({std::size_t{3}, groups.back().jobs.size() + 1, room / 3}) : 0;
  Lines lines =
      fit_groups(model, view, std::span(groups).first(groups.size() - (has_rest ? 1 : 0)), columns, room - reserved);
  if (has_rest && lines.size() < room) {
    append(lines, fit_groups(model, view, std::span(groups).last(1), columns, room - lines.size()));
  }
  lines.insert(lines.begin(), Builder(model, view, columns, Detail::kCardRow).headings());
  return lines;
}

}  // namespace stoker::tui
