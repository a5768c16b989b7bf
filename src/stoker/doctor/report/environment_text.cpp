#include <fmt/ranges.h>

#include <algorithm>
#include <span>
#include <utility>

#include "stoker/base/text.h"
#include "stoker/doctor/report/environment_report.h"
#include "stoker/doctor/report/environment_wording.h"

namespace stoker::report {
namespace {

using environment::Assessment;
using environment::JudgedLibrary;

constexpr int kLabelColumns = 14;
constexpr std::size_t kMostListed = 6;

class Writer {
 public:
  explicit Writer(int columns) : columns_(columns) {}

  // Wraps `text` beside `label`.
  void row(std::string_view label, std::string_view text) {
    for (const std::string& line : wrap_text(printable(text), columns_ - kLabelColumns)) {
      unbroken(std::exchange(label, ""), line);
    }
  }
  // For paths and commands, which are copied whole.
  void unbroken(std::string_view label, std::string_view text) {
    if (!text.empty()) text_ += fmt::format("{:{}}{}\n", label, kLabelColumns, printable(text));
  }
  void gap() {
    if (!text_.ends_with("\n\n")) text_ += '\n';
  }
  std::string take() {
    if (text_.ends_with("\n\n")) text_.pop_back();
    return std::move(text_);
  }

 private:
  int columns_;
  std::string text_;
};

std::string describe(const environment::Framework& framework) {
  std::string build = "without CUDA";
  if (framework.backend == environment::Backend::kRocm) build = "for ROCm";
  if (framework.backend == environment::Backend::kCuda)
    build = framework.cuda.empty() ? "for CUDA" : "for CUDA " + framework.cuda;
  if (!framework.cudnn.empty()) build += " and cuDNN " + framework.cudnn;
  return fmt::format("{} {}, built {}", framework.title, framework.version, build);
}

void write_facts(Writer& out, const Assessment& assessment) {
  const environment::Machine& machine = assessment.machine;
  for (const std::string& place : assessment.installation.places) out.unbroken("Examined", place);
  for (const auto& framework : assessment.installation.frameworks) out.row("Framework", describe(framework));
  for (std::size_t i = 0; i < machine.gpus.size(); ++i) {
    const auto& [name, capability, count] = machine.gpus[i];
    std::string text = count > 1 ? fmt::format("{} x {}", count, name) : name;
    if (name != fmt::format("sm_{}", capability)) text += fmt::format(" (sm_{})", capability);
    if (machine.gpus.size() > 1) text += fmt::format(": {}", to_string(assessment.status_by_gpu[i]));
    out.row("GPU", text);
  }
  if (machine.gpus.empty()) return;
  std::string driver = machine.driver.empty() ? "taken to be new enough; --driver checks one" : machine.driver;
  if (!machine.compat_library.empty() && !machine.compat_is_unsupported)
    driver += ", through " + machine.compat_library;
  out.row("Driver", driver);
}

void write_library(Writer& out, std::string_view label, const JudgedLibrary& judged, const Assessment& assessment) {
  out.unbroken(label, judged.library.path);
  out.row("", reason_of(judged, assessment.machine));
}

void write_libraries(Writer& out, const Assessment& assessment, bool list_all) {
  std::span<const JudgedLibrary> rest = assessment.libraries;
  while (!rest.empty()) {
    const binaries::Status status = rest.front().judgement.status();
    const auto has_status = [&](const JudgedLibrary& judged) { return judged.judgement.status() == status; };
    const std::size_t count = std::ranges::find_if_not(rest, has_status) - rest.begin();
    const bool is_background = status == binaries::Status::kNative && (count > 3 || status != assessment.status);
    const std::size_t most = is_background ? 0 : kMostListed;
    const std::size_t listed = list_all ? count : std::min(count, most);
    for (const JudgedLibrary& judged : rest.first(listed)) write_library(out, to_string(status), judged, assessment);
    if (listed < count) {
      out.row(to_string(status), fmt::format("{} {}, which --all lists", count - listed,
                                             listed > 0 ? "more" : (count == 1 ? "library" : "libraries")));
    }
    rest = rest.subspan(count);
  }
  // Beside a worse verdict they would only distract.
  if (!list_all && assessment.status != binaries::Status::kNative) return;
  for (const JudgedLibrary& judged : assessment.optional_libraries) write_library(out, "optional", judged, assessment);
}

}  // namespace

std::string environment_text(const Assessment& assessment, int columns, bool list_all) {
  Writer out(columns);
  out.row(verdict_of(assessment), summary_of(assessment));
  out.gap();
  write_facts(out, assessment);
  out.gap();
  write_libraries(out, assessment, list_all);

  std::string printed_command;
  for (const WordedProblem& fix : fixes_for(assessment)) {
    out.gap();
    out.row("Fix", fix.fix);
    out.unbroken("", fix.command.empty() ? "" : "    " + fix.command);
    printed_command += fix.command;
  }
  for (const WordedProblem& problem : problems_of(assessment)) {
    out.gap();
    const bool is_repeat = !problem.command.empty() && problem.command == printed_command;
    out.row("Problem", is_repeat ? problem.summary : problem.summary + " " + problem.fix);
    out.unbroken("", is_repeat || problem.command.empty() ? "" : "    " + problem.command);
  }
  return out.take();
}

}  // namespace stoker::report
