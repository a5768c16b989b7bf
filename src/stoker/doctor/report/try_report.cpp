#include "stoker/doctor/report/try_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "stoker/base/text.h"
#include "stoker/doctor/report/catalog.h"

namespace stoker::report {
namespace {

using Json = nlohmann::ordered_json;
using telemetry::TryNote;
using telemetry::TryRow;
using telemetry::TryTable;

std::string say(std::string_view group, const TryNote& note, Language language) {
  const std::string id = fmt::format("{}.{}", group, note.id);
  const bool is_chinese = language == Language::kChinese && !note.chinese_detail.empty();
  const std::string& detail = is_chinese ? note.chinese_detail : note.detail;
  return fill(find_message(try_messages(), id, language).value_or(id),
              [&](std::string_view name) { return printable(name == "value" ? note.value : detail); });
}

std::string joined(const std::vector<std::string>& options) {
  return printable(fmt::format("{}", fmt::join(options, " ")));
}

std::string format_rate(double rate) {
  if (rate < 99.95) return fmt::format("{:.{}f}", rate, rate < 9.995 ? 2 : 1);
  std::string digits = fmt::format("{:.0f}", rate);
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(digits.begin() + at, ',');
  return digits;
}

const TryRow& best_of(const TryTable& table) {
  const bool is_row = table.best >= 0 && table.best < std::ssize(table.rows) && table.rows[table.best].rate;
  return table.rows[is_row ? table.best : 0];
}

double gain_of(const TryTable& table) {
  return best_of(table).rate.value_or(0) / std::max(table.rows.front().rate.value_or(0), 1e-9);
}

std::string run_with(const TryRow& row) {
  return row.options.empty() ? "stoker run" : "stoker run " + joined(row.options);
}

std::vector<std::string> table_lines(const TryTable& table, Language language) {
  using Cells = std::array<std::string, 7>;
  const auto word = [&](const std::string& id, const std::string& value = "") {
    return say("table", {id, value}, language);
  };
  std::vector<Cells> rows{{word("setting"), word("workers"), word(table.loader.makes_batches ? "samples" : "items"),
                           word("spread"), word("memory"), word("batches")}};
  for (const TryRow& row : table.rows) {
    rows.push_back({setting_name(row.options, language), std::to_string(row.workers),
                    row.rate ? format_rate(*row.rate) : "-",
                    row.spread_share ? "±" + format_value("spread_share", *row.spread_share) : "-",
                    row.memory_bytes ? format_value("memory_bytes", static_cast<double>(*row.memory_bytes)) : "-",
                    row.error.empty() ? word("batches." + row.batches) : word("failed", row.error),
                    &row == &best_of(table) ? word("best") : ""});
  }
  std::vector<std::string> lines(rows.size());
  for (std::size_t column = 0; column < Cells().size(); ++column) {
    int width = 0;
    for (const Cells& cells : rows) width = std::max(width, display_width(cells[column]));
    const bool is_figure = column >= 1 && column <= 4;
    for (std::size_t index = 0; index < rows.size(); ++index) {
      const std::string& cell = rows[index][column];
      const std::string padding(width - display_width(cell), ' ');
      lines[index] += "  " + (is_figure ? padding + cell : cell + padding);
    }
  }
  for (std::string& line : lines) line.erase(line.find_last_not_of(' ') + 1);
  return lines;
}

// All that stands between the table and the verdict.
std::vector<TryNote> notes_of(const TryTable& table) {
  const std::size_t rounds = table.rows.front().rates.size();
  std::vector<TryNote> notes{{rounds > 1 ? "rounds" : "one_round", std::to_string(rounds)}};
  if (table.loader.ranks > 1) notes.push_back({"ranks", std::to_string(table.loader.ranks)});
  notes.insert(notes.end(), table.notes.begin(), table.notes.end());
  return notes;
}

Json note_json(std::string_view group, const TryNote& note, Language language) {
  return {{"id", note.id}, {"text", say(group, note, language)}};
}

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json row_json(const TryRow& row) {
  return {{"options", row.options},
          {"workers", row.workers},
          {"samples_per_second", or_null(row.rate)},
          {"spread_share", or_null(row.spread_share)},
          {"rounds", row.rates},
          {"memory_bytes", or_null(row.memory_bytes)},
          {"batches", row.batches},
          {"error", row.error.empty() ? Json() : Json(row.error)}};
}

}  // namespace

std::string setting_name(const std::vector<std::string>& options, Language language) {
  return options.empty() ? say("table", {"as_is"}, language) : joined(options);
}

std::string try_text(const TryResult& result, const TextStyle& style, telemetry::Audience audience) {
  const Language language = style.language;
  std::string text;
  const auto paragraph = [&](const std::string& words, bool is_bold = false) {
    constexpr int kNarrowest = 20;
    const auto lines = style.columns > 0 ? wrap_text(words, std::max(kNarrowest, style.columns)) : std::vector{words};
    for (const std::string& line : lines) text += (is_bold && style.bold ? "\033[1m" + line + "\033[0m" : line) + '\n';
  };
  if (!result.table || !result.is_measured()) {
    paragraph("stoker: " + say("stop", result.stop.value_or(TryNote{"fault"}), language), true);
    return text;
  }

  const TryTable& table = *result.table;
  for (const std::string& line : table_lines(table, language)) text += line + '\n';
  text += '\n';
  if (result.stop) paragraph(say("stop", *result.stop, language));
  for (const TryNote& note : notes_of(table)) paragraph(say("note", note, language));

  const TryRow& best = best_of(table);
  text += '\n';
  if (best.options.empty()) {
    paragraph(say("verdict", {"no_gain"}, language), true);
    for (const TryNote& reason : table.reasons) paragraph(say("reason", reason, language));
    paragraph(say("verdict", {"run_as_is"}, language));
  } else {
    paragraph(say("verdict", {"gain", fmt::format("{:.1f}", gain_of(table))}, language), true);
  }
  const telemetry::OwnCommand& own = result.command.own;
  const bool can_paste = audience == telemetry::Audience::kTerminal ? own.is_exact : own.suits_log;
  // The line stays unbroken, to be pasted.
  const std::string last =
      can_paste ? fmt::format("{} -- {}", run_with(best), own.line) : phrase("rerun.under", run_with(best), language);
  return text + "    " + last + '\n';
}

std::string try_json(const TryResult& result, Language language) {
  Json report{{"schema", 1},
              {"command", result.command.masked},
              {"stop", result.stop ? note_json("stop", *result.stop, language) : Json()},
              {"loader", nullptr},
              {"rows", Json::array()},
              {"best", nullptr},
              {"reasons", Json::array()},
              {"notes", Json::array()}};
  if (result.table && result.is_measured()) {
    const TryTable& table = *result.table;
    const telemetry::TryLoader& loader = table.loader;
    const TryRow& best = best_of(table);
    report["loader"] = {{"framework", loader.framework},
                        {"dataset", loader.dataset},
                        {"place", loader.place},
                        {"workers", loader.workers},
                        {"batch_size", or_null(loader.batch_size)},
                        {"makes_batches", loader.makes_batches},
                        {"ranks", loader.ranks}};
    for (const TryRow& row : table.rows) report["rows"].push_back(row_json(row));
    report["best"] = {
        {"row", &best - table.rows.data()},
        {"options", best.options},
        {"gain", std::round(gain_of(table) * 1000) / 1000},
        {"command", result.command.is_exact ? Json(run_with(best) + " -- " + result.command.masked) : Json()}};
    for (const TryNote& reason : table.reasons) report["reasons"].push_back(note_json("reason", reason, language));
    for (const TryNote& note : notes_of(table)) report["notes"].push_back(note_json("note", note, language));
  }
  // Escaped to ASCII, so that no control character in a name reaches a terminal.
  return report.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

std::string try_start_notice(Language language) { return "stoker: " + say("notice", {"start"}, language) + '\n'; }

std::string try_measuring_notice(const telemetry::TryLoader& loader, double seconds, Language language) {
  const std::string name =
      loader.place.empty() ? loader.dataset : say("notice", {"at", loader.dataset, loader.place}, language);
  return "stoker: " + say("notice", {"measuring", name, format_value("", seconds)}, language) + '\n';
}

std::string try_progress(const std::vector<std::string>& options, double spent_seconds, double seconds,
                         const TextStyle& style) {
  constexpr int kBarColumns = 24;
  const std::string bar(std::lround(kBarColumns * std::clamp(spent_seconds / seconds, 0.0, 1.0)), '#');
  const std::string line = fmt::format("[{:<{}}] {:.0f}/{} s  {}", bar, kBarColumns, spent_seconds,
                                       format_value("", seconds), setting_name(options, style.language));
  return style.columns > 1 ? truncate_width(line, style.columns - 1, "...") : line;
}

}  // namespace stoker::report
