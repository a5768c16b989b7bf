#include "stoker/doctor/report/job_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "stoker/base/text.h"
#include "stoker/doctor/diagnose/causes.h"
#include "stoker/doctor/report/catalog.h"
#include "stoker/doctor/report/job_sections.h"
#include "stoker/doctor/report/wording.h"

namespace stoker::report {
namespace {

class TextReport {
 public:
  explicit TextReport(const TextStyle& style) : style_(style) {}

  void add_job(const telemetry::JobWindow& job, const diagnose::Diagnosis& diagnosis, bool with_title) {
    if (!text_.empty()) text_ += '\n';
    if (with_title) {
      const std::string title = job_title(job, style_.language);
      text_ += (style_.columns > 0 ? truncate_width(title, style_.columns, "...") : title) + '\n';
    }
    for (const diagnose::Finding& finding : diagnosis.findings) {
      const bool first = &finding == &diagnosis.findings.front();
      if (!first) text_ += '\n';
      add_finding(finding, job, first ? "stoker" : label("heading.also", style_.language));
    }
    for (const TimeTable& table : time_tables(job, style_.language)) add_table(table);
  }

  void add_notes(const std::vector<std::string>& lines) {
    if (!text_.empty() && !lines.empty()) text_ += '\n';
    for (const std::string& line : lines) paragraph(line, 0);
  }

  void add_hosts(const telemetry::Window& window) {
    if (!window.hosts.empty()) add_table(hosts_table(window, style_.language));
  }

  std::string text() && { return std::move(text_); }

 private:
  void paragraph(const std::string& words, int indent, bool bold = false) {
    constexpr int kNarrowest = 20;
    const auto lines =
        style_.columns > 0 ? wrap_text(words, std::max(kNarrowest, style_.columns - indent)) : std::vector{words};
    for (const std::string& line : lines) {
      text_.append(indent, ' ').append(bold && style_.bold ? "\033[1m" + line + "\033[0m" : line) += '\n';
    }
  }

  void heading(const std::string& words) {
    text_ += '\n';
    paragraph(words, 2, true);
  }

  void add_finding(const diagnose::Finding& finding, const telemetry::JobWindow& job, const std::string& lead) {
    const WordedFinding worded = word(finding, job, style_.language);
    paragraph(fmt::format("{}: {} [{}]", lead, worded.summary, finding.cause->id), 0, true);
    if (!worded.doubt.empty()) paragraph(worded.doubt, 0);

    if (!worded.evidence.empty()) heading(label("heading.evidence", style_.language));
    int width = 0;
    for (const auto& [name, value] : worded.evidence) width = std::max(width, display_width(name));
    for (const auto& [name, value] : worded.evidence)
      text_ += fmt::format("    {}  {}\n", fit_width(name, width), value);

    const bool undecided = finding.cause == &diagnose::kUnknown;
    if (!worded.remedies.empty()) heading(label(undecided ? "heading.next" : "heading.fix", style_.language));
    for (const WordedRemedy& remedy : worded.remedies) {
      paragraph(remedy.advice, 4);
      if (!remedy.code.empty()) text_ += fmt::format("        {}\n", remedy.code);  // Unbroken, to be pasted.
      if (!remedy.gain.empty()) paragraph(remedy.gain, 4);
    }
    if (!worded.gain.empty()) paragraph(worded.gain, 4);
  }

  void add_table(const TimeTable& table) {
    constexpr int kBarColumns = 20;
    constexpr int kWidestLabel = 80;
    heading(table.heading);
    const auto name_of = [](const TimeRow& row) { return (row.nested ? "  " : "") + row.label; };
    int width = 0;
    for (const TimeRow& row : table.rows) width = std::max(width, std::min(kWidestLabel, display_width(name_of(row))));
    for (const TimeRow& row : table.rows) {
      const auto bar = static_cast<std::size_t>(std::lround(std::clamp(row.share, 0.0, 1.0) * kBarColumns));
      const std::string line = fmt::format("    {}  {:>7}  {}", fit_width(name_of(row), width, "..."), row.amount,
                                           std::string(bar, row.nested ? '-' : '#'));
      text_.append(line, 0, line.find_last_not_of(' ') + 1) += '\n';
      if (!row.source.empty()) text_ += fmt::format("      {}\n", row.source);
    }
  }

  TextStyle style_;
  std::string text_;
};

}  // namespace

std::string jobs_text(const telemetry::Window& window, const std::vector<diagnose::Diagnosis>& diagnoses,
                      const TextStyle& style) {
  TextReport report(style);
  for (std::size_t index = 0; index < window.jobs.size(); ++index) {
    report.add_job(window.jobs[index], diagnoses[index], !window.scope.launched);
  }
  report.add_hosts(window);
  report.add_notes(notes(window, style.language));
  return std::move(report).text();
}

std::string watching_notice(double seconds, Language language) {
  return phrase("note.watching", format_value("", seconds), language) + "\n\n";
}

std::string library_notice(const telemetry::UnfitLibrary& library, Language language) {
  const auto value = [&](std::string_view name) {
    return name == "library" ? printable(library.path) : fmt::format("sm_{}", library.capability);
  };
  return fmt::format("stoker: {}\n",
                     fill(label(library.compiled ? "library.jit" : "library.incompatible", language), value));
}

std::string fix_notice(const telemetry::LoaderFacts& loader, Language language) {
  if (loader.fixable == true || loader.fix_reason.empty() || !loader.settings.empty()) return "";
  const char* id = loader.fixable.has_value() ? "fix.refused" : "fix.unavailable";
  const auto value = [&](std::string_view name) {
    return printable(name == "dataset" ? loader.dataset : loader.fix_reason);
  };
  return fmt::format("stoker: {}\n", fill(label(id, language), value));
}

}  // namespace stoker::report
