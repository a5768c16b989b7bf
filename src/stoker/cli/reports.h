#pragma once

#include <cstdio>
#include <string>

#include "stoker/doctor/report/job_text.h"

namespace stoker::cli {

// The options that `run`, `doctor` and `watch` share. An empty one is not wanted.
struct ReportOptions {
  std::string json_path;
  std::string html_path;
  std::string record_path;
  std::string language;

  report::Language chosen_language() const;
};

// Throws Error for a file whose folder does not exist, so that a typing error shows before the job has run.
void check_folders(const ReportOptions& options);

// Writes the JSON and HTML files that are wanted. Tries both, then throws FileError if either failed.
void write_report_files(const ReportOptions& options, const telemetry::Window& window,
                        const std::vector<diagnose::Diagnosis>& diagnoses);

report::TextStyle text_style(std::FILE* stream, const ReportOptions& options);

}  // namespace stoker::cli
