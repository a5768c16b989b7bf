#pragma once

// A part of main.cpp, which alone includes it.

#include <CLI/CLI.hpp>
#include <string>

#include "stoker/base/parse_number.h"
#include "stoker/base/text.h"
#include "stoker/doctor/launch/probe_folder.h"

namespace stoker::cli {

inline std::string complaint_about_workers(const std::string& text) {
  const bool is_count = parse_number<unsigned>(text).value_or(~0U) <= 1024;
  return is_count || text == "auto" ? "" : "expected a number from 0 to 1024, or auto";
}

inline std::string complaint_about_exemption(const std::string& text) {
  const std::size_t colon = text.find(':');
  const bool has_name = !text.empty() && colon != 0 && text.find_first_of(" ,./") == std::string::npos;
  const bool is_whole = has_name && (colon == std::string::npos || parse_number<std::uint64_t>(text.substr(colon + 1)));
  return is_whole ? "" : "expected a dataset's class, as in Photos, or its class and length, as in Photos:5000";
}

inline std::string complaint_about_cache(const std::string& text) {
  // Less than a mebibyte was surely meant in another unit.
  const std::uint64_t bytes = parse_bytes(text).value_or(1);
  return bytes == 0 || bytes >= 1 << 20 ? "" : "expected a size of 1MiB or more, such as 8GiB, or 0 for none";
}

inline void add_fix_options(CLI::App& command, launch::ProbeSettings& settings) {
  CLI::Option* fix = command.add_flag("--fix", settings.fix,
                                      "Load natively inside the script's own DataLoaders, with the same batches");
  command
      .add_option("--threads", settings.threads,
                  "Threads for --fix, shared among a loader's workers (default: the usable cores, up to 16)")
      ->type_name("N")
      ->check(CLI::Range(1, 1024).description(""))
      ->needs(fix);
  command.add_option("--workers", settings.workers, "Set each loader's num_workers; auto finds it as the job runs")
      ->type_name("N|auto")
      ->check(complaint_about_workers)
      ->needs(fix);
  command.add_flag("--persistent-workers", settings.persistent_workers, "Keep each loader's workers between epochs")
      ->needs(fix);
  command.add_flag("--pin-memory", settings.pin_memory, "Have each loader pin its batches")->needs(fix);
  command
      .add_option_function<std::string>(
          "--cache", [&settings](const std::string& text) { settings.cache_bytes = parse_bytes(text).value_or(0); },
          "Keep this much of the decoded images in memory for later epochs, as in 8GiB")
      ->type_name("SIZE")
      ->check(complaint_about_cache)
      ->needs(fix);
  command
      .add_option("--exempt", settings.exemptions,
                  "Leave this dataset class's loaders alone; add :LENGTH for one dataset; repeatable")
      ->type_name("CLASS[:LENGTH]")
      ->allow_extra_args(false)
      ->check(complaint_about_exemption)
      ->needs(fix);
}

}  // namespace stoker::cli
