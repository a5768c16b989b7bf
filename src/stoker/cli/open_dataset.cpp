#include "stoker/cli/open_dataset.h"

#include <unistd.h>

#include <csignal>

#include "stoker/cli/output.h"
#include "stoker/loader/dataset/class_names.h"
#include "stoker/loader/dataset/left_out.h"

namespace stoker::cli {

dataset::Progress::Output progress_output() {
  return {.write = [](std::string_view text) { print(stderr, text); }, .is_terminal = ::isatty(STDERR_FILENO) != 0};
}

std::unique_ptr<dataset::Dataset> open_dataset(const DatasetArgument& argument, const dataset::Reuse& reuse,
                                               dataset::Progress& progress, bool names_every_file) {
  // Under `ulimit -f`, a write is to fail as on a full disk, so that what was half written is removed.
  std::signal(SIGXFSZ, SIG_IGN);
  dataset::Source source = dataset::source_at(argument.path);
  source.list = argument.list;
  source.shards = argument.shards;
  if (source.list.delimiter == "\\t" || source.list.delimiter == "tab") source.list.delimiter = '\t';
  if (argument.root && source.kind != dataset::Kind::kList)
    throw Error("--root is for lists, and {} is none", argument.path);
  source.root = argument.root.value_or(source.root);
  if (!argument.classes_path.empty())
    source.list.classes = dataset::read_classes(argument.classes_path, argument.list.encoding);
  auto opened = std::make_unique<dataset::Dataset>(std::move(source), reuse, progress);
  const std::string left_out = dataset::describe_left_out(opened->index().about().left_out, argument.path,
                                                          names_every_file || opened->size() == 0);
  if (!left_out.empty()) progress.note(left_out);
  if (opened->size() == 0) {
    throw Error(
        "there are no images in {}: expected a subfolder for each class, with image files in it. For images with no "
        "classes, give a text file that lists their paths",
        argument.path);
  }
  return opened;
}

std::string counted(std::uint64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", dataset::with_commas(count), count == 1 ? one : many);
}

}  // namespace stoker::cli
