#pragma once

// A part of main.cpp, which alone includes it.

#include <CLI/CLI.hpp>

#include "stoker/cli/dataset_argument.h"

namespace stoker::cli {

inline void add_dataset_options(CLI::App& command, DatasetArgument& dataset, bool takes_shards) {
  const auto add = [&](const char* name, auto& value, const char* type, const char* help) {
    return command.add_option(name, value, help)->type_name(type)->group("Options for lists");
  };
  command
      .add_option("FOLDER_OR_LIST", dataset.path,
                  takes_shards ? "A folder of classes, a list of paths and labels, or shards"
                               : "A folder of classes, or a list of paths and labels")
      ->type_name("")
      ->required();
  add("--root", dataset.root, "FOLDER", "Where its paths start (default: its own folder)");
  add("--delimiter", dataset.list.delimiter, "TEXT", "The character between fields, such as ';', ' ' or tab");
  add("--path-column", dataset.list.path_column, "COLUMN", "The paths' column, by name or by number from 0");
  add("--label-column", dataset.list.label_column, "COLUMN",
      "The labels' column, by name or number; or folder, or none");
  add("--extension", dataset.list.extension, "TEXT", "What its paths lack at their end, such as .jpg");
  add("--labels", dataset.list.labels, "KIND", "What its labels are")->check(CLI::IsMember({"numbers", "names"}));
  add("--decimal", dataset.list.decimal, "MARK", "The decimal mark in its labels: '.' or ','");
  add("--classes", dataset.classes_path, "FILE", "The labels' names in order, one on each line");
  add("--encoding", dataset.list.encoding, "NAME", "Its encoding, such as gbk (default: UTF-8, or as a BOM says)");
  add("--skip-lines", dataset.list.skip_lines, "N", "Pass over this many lines at its start");
  if (!takes_shards) return;
  add("--image-member", dataset.shards.image, "EXTENSION", "The extension of a sample's image")->group("Shards");
  add("--label-member", dataset.shards.label, "EXTENSION", "The extension of a sample's label; or folder, or none")
      ->group("Shards");
  add("--duplicates", dataset.shards.duplicates, "WHAT", "For a name that occurs twice: keep, or replace")
      ->group("Shards");
}

inline void add_threads_option(CLI::App& command, int& threads) {
  command.add_option("--threads", threads, "How many files to work on at once (default: enough for the usable cores)")
      ->type_name("N")
      ->check(CLI::Range(1, 1024).description(""));
}

}  // namespace stoker::cli
