#include "stoker/loader/engine/check.h"

#include <sys/stat.h>

#include <algorithm>

#include "stoker/base/parallel.h"
#include "stoker/loader/codec/judge.h"
#include "stoker/loader/dataset/read_failure.h"

namespace stoker::engine {
namespace {

using codec::Judgement;

Judgement judge_sample(const dataset::Location& location, dataset::FileReader& reader, codec::Judge& judge,
                       Scratch& memory) {
  struct stat status{};
  const bool is_whole_file = !location.part && ::stat(location.path.c_str(), &status) == 0;
  // Opening a pipe would wait for ever.
  if (is_whole_file && !S_ISREG(status.st_mode)) return {Judgement::kBad, "it is not a regular file"};
  if ((location.part ? location.part->size : status.st_size) > dataset::kMaxFileBytes) {
    return {Judgement::kUnchecked, "over 1 GiB, and so left to Pillow"};
  }
  try {
    const std::optional<codec::Bytes> file = reader.read(location, memory);
    return file ? judge.judge(*file) : Judgement{Judgement::kBad, dataset::why_unreadable(location, errno)};
  } catch (const std::bad_alloc&) {
    return {Judgement::kUnchecked, "there is too little memory to decode it"};
  }
}

}  // namespace

CheckReport check_dataset(const dataset::Dataset& dataset, int threads, dataset::Progress& progress) {
  CheckReport report;
  std::mutex mutex;
  dataset::FileReader reader;
  std::atomic<std::uint64_t> next = 0;
  const auto work = [&](const Stop& stop) {
    codec::Judge judge;
    Scratch memory;
    for (std::uint64_t row = next++; row < dataset.size() && !stop; row = next++) {
      const dataset::Entry entry = dataset.at(row);
      auto [verdict, reason] = judge_sample(dataset.location(entry), reader, judge, memory);
      if (verdict == Judgement::kGood) continue;
      if (!entry.origin.empty()) reason += fmt::format(" (packed from {})", entry.origin);
      const std::lock_guard lock(mutex);
      (verdict == Judgement::kBad ? report.bad : report.unchecked)
          .push_back({row, dataset.describe(entry), std::move(reason)});
    }
  };
  progress.start("checking", "files");
  run_on_threads(threads, work, [&] {
    const std::uint64_t begun = std::min(next.load(), dataset.size());
    progress.update(begun, static_cast<double>(begun) / static_cast<double>(dataset.size()));
  });
  progress.finish(dataset.size());
  for (auto* files : {&report.bad, &report.unchecked}) std::ranges::sort(*files, {}, &CheckReport::File::row);
  return report;
}

}  // namespace stoker::engine
