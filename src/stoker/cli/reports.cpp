#include "stoker/cli/reports.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <exception>
#include <filesystem>

#include "stoker/base/error.h"
#include "stoker/base/file.h"
#include "stoker/base/variable.h"
#include "stoker/doctor/report/job_json.h"
#include "stoker/doctor/report/job_page.h"

namespace stoker::cli {

report::Language ReportOptions::chosen_language() const {
  return language.empty() ? report::locale_language() : report::language_of(language);
}

void check_folders(const ReportOptions& options) {
  for (const std::string& path : {options.json_path, options.html_path, options.record_path}) {
    const auto folder = std::filesystem::path(path).parent_path();
    std::error_code unreadable;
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

report::TextStyle text_style(std::FILE* stream, const ReportOptions& options) {
  constexpr int kWidestColumns = 110;
  winsize size{};
  const bool is_terminal = ::ioctl(::fileno(stream), TIOCGWINSZ, &size) == 0;
  return {.language = options.chosen_language(),
          .columns = std::min<int>(size.ws_col, kWidestColumns),
          .bold = is_terminal && variable("NO_COLOR").empty() && variable("TERM") != "dumb"};
}

}  // namespace stoker::cli
