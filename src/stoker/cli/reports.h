#pragma once

#include <cstdio>
#include <string>

#include "stoker/doctor/report/job_text.h"
#include "stoker/doctor/telemetry/audience.h"

namespace stoker::cli {

// The options that `run`, `try`, `doctor` and `watch` share. An empty one is not wanted.
struct ReportOptions {
  std::string json_path;
  std::string html_path;
  std::string record_path;
  std::string language;

  report::Language chosen_language() const;
};

// Throws Error for a file whose folder does not exist, or that is named twice, so that a typing error shows before the
// job has run. `replayed` is a file that must not be written.
void check_files(const ReportOptions& options, const std::string& replayed = "");

// Writes the JSON and HTML files that are wanted. Tries both, then throws FileError if either failed.
void write_report_files(const ReportOptions& options, const telemetry::Window& window,
                        const std::vector<diagnose::Diagnosis>& diagnoses);

telemetry::Audience audience_of(std::FILE* stream);

report::TextStyle text_style(std::FILE* stream, const ReportOptions& options);

// The report as text, for that stream's width and readers.
std::string report_text(std::FILE* stream, const ReportOptions& options, telemetry::Window window,
                        const std::vector<diagnose::Diagnosis>& diagnoses);

}  // namespace stoker::cli
