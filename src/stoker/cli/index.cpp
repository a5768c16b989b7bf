#include "stoker/cli/index.h"

#include <unistd.h>

#include <filesystem>

#include "stoker/base/text.h"
#include "stoker/cli/open_dataset.h"
#include "stoker/cli/output.h"
#include "stoker/cli/seek_tables.h"
#include "stoker/loader/dataset/seek/seek_finder.h"

namespace stoker::cli {
namespace {

using dataset::Labels;

std::string describe_labels(const dataset::About& about) {
  if (!about.classes.empty()) return "in " + counted(about.classes.size(), "class", "classes");
  if (about.labels == Labels::kMember) return fmt::format("labelled by their .{} members", about.label_member);
  if (about.labels == Labels::kNone) return "without labels";
  if (about.integer_bound > 0) return fmt::format("with labels up to {}", about.integer_bound - 1);
  return "labelled with numbers";
}

std::string label_text(const dataset::About& about, const dataset::Entry& entry) {
  if (about.labels == Labels::kMember || about.labels == Labels::kNone) return "";
  if (about.labels == Labels::kReals) return fmt::format("\t{}", std::bit_cast<double>(entry.label));
  const auto place = static_cast<std::size_t>(entry.label);
  if (place >= about.classes.size()) return fmt::format("\t{}", entry.label);
  return fmt::format("\t{}", printable(about.classes[place].name));
}

void print_samples(const dataset::Dataset& samples) {
  constexpr std::size_t kPrintBytes = 1 << 16;
  std::string text;
  samples.visit(0, samples.size(), [&](const dataset::Entry& entry) {
    text += printable(entry.name) + label_text(samples.index().about(), entry) + '\n';
    if (text.size() >= kPrintBytes) print_result(std::exchange(text, {}));
  });
  print_result(text);
}

void warn_of_likely_mistakes(const dataset::Dataset& samples) {
  if (samples.source().kind == dataset::Kind::kList) {
    const std::string first = samples.location(0).path;
    if (::access(first.c_str(), F_OK) != 0)
      warn(fmt::format("the first file, {}, does not exist; {}", first,
                       samples.source().root == std::filesystem::path(samples.source().paths[0]).parent_path()
                           ? "is --root missing?"
                           : "is --root right?"));
  } else if (samples.source().kind == dataset::Kind::kFolder) {
    for (const auto& [name, count] : samples.index().about().classes) {
      if (count == 0)
        return warn(fmt::format("the class {} has no images, which ImageFolder refuses by default", name));
    }
  }
}

}  // namespace

int index_dataset(const IndexOptions& options) {
  dataset::Progress progress(progress_output());
  const dataset::Reuse reuse{options.rebuild ? dataset::Reuse::kNever : dataset::Reuse::kIfFreshAndWhole};
  const std::unique_ptr<dataset::Dataset> samples = open_dataset(options.dataset, reuse, progress);
  warn_of_likely_mistakes(*samples);
  if (options.list) {
    print_samples(*samples);
  } else {
    const dataset::Index& index = samples->index();
    print(stdout, fmt::format("{} {}\nindex: {} ({})\n", counted(index.size(), "sample", "samples"),
                              printable(describe_labels(index.about())), printable(index.path()),
                              format_bytes(index.file_bytes())));
  }
  if (options.seek) {
    const std::string store = dataset::seek_store_path_for(samples->source().paths.front());
    const std::string summary = write_seek_tables(*samples, store, 0600, progress);
    print(options.list ? stderr : stdout, summary);
  }
  return 0;
}

}  // namespace stoker::cli
