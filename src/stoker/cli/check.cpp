#include "stoker/cli/check.h"

#include <algorithm>
#include <cmath>

#include "stoker/base/text.h"
#include "stoker/cli/exit_status.h"
#include "stoker/cli/open_dataset.h"
#include "stoker/cli/output.h"
#include "stoker/cli/pillow_process.h"
#include "stoker/host/usable_cores.h"
#include "stoker/loader/dataset/descriptors.h"
#include "stoker/loader/engine/check.h"

namespace stoker::cli {
namespace {

using Files = std::vector<engine::CheckReport::File>;

// A script may delete what is listed, so no name is altered. A byte that is not UTF-8 is written as Python's
// os.fsdecode() gives it, which JSON libraries for C++ refuse to do.
std::string json_string(std::string_view text) {
  std::string json = "\"";
  while (!text.empty()) {
    const std::string_view before = text;
    const char32_t character = take_character(text);
    const std::string_view bytes = before.substr(0, before.size() - text.size());
    if (!dataset::is_utf8(bytes)) {
      json += fmt::format("\\udc{:02x}", static_cast<unsigned char>(bytes[0]));
    } else if (character == '"' || character == '\\' || (character <= 0xFFFF && printable(bytes) != bytes)) {
      json += fmt::format("\\u{:04x}", static_cast<std::uint32_t>(character));
    } else {
      json += bytes;
    }
  }
  return json + '"';
}

std::string json_list(const Files& files) {
  std::string json;
  for (const auto& file : files) {
    json += fmt::format("{}\n    {{\"path\": {}, \"reason\": {}}}", json.empty() ? "" : ",", json_string(file.path),
                        json_string(file.reason));
  }
  return files.empty() ? "[]" : '[' + json + "\n  ]";
}

std::string report_json(const engine::CheckReport& report, std::uint64_t samples) {
  return fmt::format(
      "{{\n  \"schema\": 1,\n  \"samples\": {},\n  \"checked\": {},\n  \"bad\": {},\n  \"unchecked\": {}\n}}\n",
      samples, samples - report.unchecked.size(), json_list(report.bad), json_list(report.unchecked));
}

std::string report_text(const engine::CheckReport& report, std::uint64_t samples) {
  constexpr std::size_t kUncheckedShown = 10;
  std::string text;
  const auto add = [&](std::string_view verdict, std::span<const engine::CheckReport::File> files) {
    for (const auto& file : files)
      text += fmt::format("{:<9}  {}: {}\n", verdict, printable(file.path), printable(file.reason));
  };
  const std::size_t unchecked = report.unchecked.size();
  add("unchecked", std::span(report.unchecked).first(std::min(unchecked, kUncheckedShown)));
  if (unchecked > kUncheckedShown) {
    text +=
        fmt::format("unchecked  and {} more, which --json lists\n", dataset::with_commas(unchecked - kUncheckedShown));
  }
  add("bad", report.bad);
  return text + fmt::format("{}: {} good, {} bad, {} unchecked\n", counted(samples, "file", "files"),
                            dataset::with_commas(samples - report.bad.size() - unchecked),
                            dataset::with_commas(report.bad.size()), dataset::with_commas(unchecked));
}

}  // namespace

int check(const CheckOptions& options) {
  dataset::Progress progress(progress_output());
  const std::unique_ptr<dataset::Dataset> samples = open_dataset(options.dataset, {}, progress);
  // More than the cores, so that some decode while others wait for storage.
  const int cores = static_cast<int>(std::ceil(host::usable_cores()));
  const int threads = options.threads > 0 ? options.threads : cores + 8;
  std::atomic<bool> lacks_pillow = false;
  const auto make_pillow = [&] {
    // Each holds a descriptor.
    return [&, turn = std::make_shared<dataset::OpenTurn>(),
            pillow = std::make_shared<PillowProcess>()](const dataset::Location& location) {
      std::optional<codec::Judgement> verdict = pillow->ask(location);
      if (!verdict) lacks_pillow = true;
      return verdict;
    };
  };
  const engine::CheckReport report =
      engine::check_dataset(*samples, threads, std::min(threads, cores), make_pillow, progress);
  if (lacks_pillow && !report.unchecked.empty()) {
    warn(
        "no Python with Pillow could be started to ask about the unchecked files; activate the job's environment, and "
        "check again");
  }
  print_result(options.json ? report_json(report, samples->size()) : report_text(report, samples->size()));
  const auto is_missing = [](const auto& file) {
    return file.reason.ends_with(std::generic_category().message(ENOENT));
  };
  if (report.bad.size() == samples->size() && std::ranges::all_of(report.bad, is_missing)) {
    warn("none of these files exists, so do not delete anything; name the folder where their paths start with --root");
  }
  return report.bad.empty() && report.unchecked.empty() ? 0 : kErrorStatus;
}

}  // namespace stoker::cli
