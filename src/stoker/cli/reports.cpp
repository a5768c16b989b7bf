#include "stoker/cli/reports.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <exception>
#include <filesystem>
#include <set>

#include "stoker/base/error.h"
#include "stoker/base/file.h"
#include "stoker/base/variable.h"
#include "stoker/doctor/report/job_json.h"
#include "stoker/doctor/report/job_page.h"

namespace stoker::cli {

report::Language ReportOptions::chosen_language() const {
  return language.empty() ? report::locale_language() : report::language_of(language);
}

void check_files(const ReportOptions& options, const std::string& replayed) {
  std::set<std::filesystem::path> named;
  for (const std::string& path : {options.json_path, options.html_path, options.record_path, replayed}) {
    if (path.empty() || path.starts_with("/dev/std")) continue;
    std::error_code unreadable;
    const auto file = std::filesystem::weakly_canonical(std::filesystem::absolute(path, unreadable), unreadable);
    if (!unreadable && !is_stream(path) && !named.insert(file).second)
      throw Error("{} is named twice, and would be overwritten; give each file its own name", path);
    if (path == replayed) continue;
    const auto folder = std::filesystem::path(path).parent_path();
    if (!folder.empty() && !std::filesystem::is_directory(folder, unreadable)) {
      throw Error("cannot write {}: there is no folder {}", path, folder.string());
    }
    if (std::filesystem::is_directory(path, unreadable))
      throw Error("cannot write {}: it is a folder; name a file", path);
  }
}

void write_report_files(const ReportOptions& options, const telemetry::Window& window,
                        const std::vector<diagnose::Diagnosis>& diagnoses) {
  std::exception_ptr failure;
  const auto write = [&](const std::string& path, auto render) {
    try {
      if (!path.empty()) write_file_atomically(path, render(window, diagnoses, options.chosen_language()));
    } catch (const FileError&) {
      failure = std::current_exception();
    }
  };
  write(options.json_path, report::jobs_json);
  write(options.html_path, report::jobs_page);
  if (failure) std::rethrow_exception(failure);
}

telemetry::Audience audience_of(std::FILE* stream) {
  return ::isatty(::fileno(stream)) != 0 ? telemetry::Audience::kTerminal : telemetry::Audience::kLog;
}

report::TextStyle text_style(std::FILE* stream, const ReportOptions& options) {
  constexpr int kWidestColumns = 110;
  winsize size{};
  const bool is_terminal = ::ioctl(::fileno(stream), TIOCGWINSZ, &size) == 0;
  return {.language = options.chosen_language(),
          .columns = std::min<int>(size.ws_col, kWidestColumns),
          .bold = is_terminal && variable("NO_COLOR").empty() && variable("TERM") != "dumb"};
}

std::string report_text(std::FILE* stream, const ReportOptions& options, telemetry::Window window,
                        const std::vector<diagnose::Diagnosis>& diagnoses) {
  telemetry::reveal(window, audience_of(stream));
  return report::jobs_text(window, diagnoses, text_style(stream, options));
}

}  // namespace stoker::cli
