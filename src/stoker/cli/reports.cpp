#include "stoker/cli/reports.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <filesystem>

#include "stoker/base/error.h"
#include "stoker/base/file.h"
#include "stoker/base/text.h"
#include "stoker/host/fields.h"
#include "stoker/host/names.h"
#include "stoker/report/job_json.h"
#include "stoker/report/job_page.h"

namespace stoker::cli {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool spans_nodes() {
  const auto number = [](const char* name) { return host::parse_integer(variable(name)).value_or(0); };
  const auto exceeds = [&](const char* all, const char* local) {
    return number(local) > 0 && number(all) > number(local);
  };
  const bool has_node_rank = !variable("NODE_RANK").empty() && number("WORLD_SIZE") > 1;
  return has_node_rank || number("SLURM_JOB_NUM_NODES") > 1 || number("SLURM_NNODES") > 1 || number("PET_NNODES") > 1 ||
         exceeds("WORLD_SIZE", "LOCAL_WORLD_SIZE") || exceeds("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE");
}

}  // namespace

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

ReportOptions with_host_names(ReportOptions options, const std::vector<std::string>& command) {
  bool by_launcher = false;  // torchrun --nnodes=4, or --nnodes 4
  for (std::size_t index = 0; index < command.size(); ++index) {
    const std::string word = command[index] + '=' + (index + 1 < command.size() ? command[index + 1] : "");
    for (const std::string_view flag : {"--nnodes=", "--num_machines=", "--num_nodes="}) {
      by_launcher = by_launcher || (word.starts_with(flag) && !word.substr(flag.size()).starts_with("1="));
    }
  }
  const bool always = by_launcher || spans_nodes();
  for (std::string* path : {&options.json_path, &options.html_path, &options.record_path}) {
    constexpr std::string_view kPlaceholder = "{host}";
    if (const std::size_t at = path->find(kPlaceholder); at != std::string::npos) {
      path->replace(at, kPlaceholder.size(), host::host_name());
    } else if (always && !path->empty() && !path->starts_with("/dev/")) {
      const std::string extension = std::filesystem::path(*path).extension().string();
      path->insert(path->size() - extension.size(), '.' + host::host_name());
    }
  }
  return options;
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

void print(std::FILE* stream, std::string_view text) { write_all(::fileno(stream), text); }

void warn(std::string_view message) { print(stderr, "stoker: " + printable(message) + '\n'); }

}  // namespace stoker::cli
