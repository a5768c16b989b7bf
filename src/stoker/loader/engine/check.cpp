#include "stoker/loader/engine/check.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "stoker/base/parallel.h"
#include "stoker/loader/codec/judge.h"
#include "stoker/loader/dataset/read_failure.h"
#include "stoker/loader/dataset/shards/label_fault.h"

namespace stoker::engine {
namespace {

using codec::Judgement;

struct Doubt {
  std::uint64_t row;
  Judgement judgement;
  bool is_for_pillow = true;  // It knows no more of a file that cannot be read, or of a label.
};

Doubt judge_sample(std::uint64_t row, const dataset::Location& location, dataset::FileReader& reader,
                   codec::Judge& judge, Scratch& memory) {
  struct stat status{};
  const bool is_whole_file = !location.part && ::stat(location.path.c_str(), &status) == 0;
  // Opening a pipe would wait for ever.
  if (is_whole_file && !S_ISREG(status.st_mode)) return {row, {Judgement::kBad, "it is not a regular file"}, false};
  if ((location.part ? location.part->size : status.st_size) > dataset::kMaxFileBytes) {
    return {row, {Judgement::kUnchecked, "over 1 GiB, and so left to Pillow"}};
  }
  const bool has_checksum = location.part && location.part->checksum;
  const auto is_wanted = [&](codec::Bytes start, std::uint64_t) {
    return has_checksum || codec::needs_whole_file(start);
  };
  try {
    if (const std::optional<codec::Bytes> file = reader.read(location, memory, is_wanted))
      return {row, judge.judge(*file)};
    return {row, {Judgement::kBad, dataset::why_unreadable(location, errno)}, false};
  } catch (const std::bad_alloc&) {
    return {row, {Judgement::kUnchecked, std::string(kOutOfMemory)}};
  }
}

// For a label that is a member of the shard.
std::string fault_in_label(const dataset::Dataset& dataset, const dataset::Entry& entry, dataset::FileReader& reader,
                           Scratch& memory) {
  const dataset::About& about = dataset.index().about();
  if (about.labels != dataset::Labels::kMember) return "";
  const dataset::Location label{dataset.location(entry).path,
                                dataset::Location::Part{static_cast<std::uint64_t>(entry.label), entry.label_size}};
  const std::optional<codec::Bytes> bytes = reader.read(label, memory);
  if (!bytes) return dataset::why_unreadable(label, errno);
  return dataset::label_fault(about.label_member, {reinterpret_cast<const char*>(bytes->data()), bytes->size()});
}

// Calls the work that each thread makes for itself with each number under `count`.
void share_out(std::uint64_t count, int threads, const std::function<std::function<void(std::uint64_t)>()>& make_work,
               dataset::Progress& progress) {
  std::atomic<std::uint64_t> next = 0;
  const auto take_numbers = [&](const Stop& stop) {
    const std::function<void(std::uint64_t)> work = make_work();
    for (std::uint64_t number = next++; number < count && !stop; number = next++) work(number);
  };
  run_on_threads(threads, take_numbers, [&] {
    const std::uint64_t begun = std::min(next.load(), count);
    progress.update(begun, static_cast<double>(begun) / static_cast<double>(count));
  });
  progress.finish(count);
}

std::vector<Doubt> judge_natively(const dataset::Dataset& dataset, int threads, dataset::Progress& progress) {
  std::vector<Doubt> doubts;
  std::mutex mutex;
  dataset::FileReader reader;
  const auto make_work = [&] {
    return [&, judge = std::make_shared<codec::Judge>(), memory = std::make_shared<Scratch>()](std::uint64_t row) {
      const dataset::Entry entry = dataset.at(row);
      Doubt doubt{row, {Judgement::kBad, fault_in_label(dataset, entry, reader, *memory)}, false};
      if (doubt.judgement.reason.empty()) doubt = judge_sample(row, dataset.location(entry), reader, *judge, *memory);
      if (doubt.judgement.verdict == Judgement::kGood) return;
      const std::lock_guard lock(mutex);
      doubts.push_back(std::move(doubt));
    };
  };
  progress.start("checking", "files");
  share_out(dataset.size(), threads, make_work, progress);
  std::ranges::sort(doubts, {}, &Doubt::row);
  return doubts;
}

void settle(Judgement& ours, std::optional<Judgement> pillows) {
  // Where both find a fault, ours is the plainer word for it.
  if (pillows && (ours.verdict != Judgement::kBad || pillows->verdict == Judgement::kGood)) ours = std::move(*pillows);
}

}  // namespace

CheckReport check_dataset(const dataset::Dataset& dataset, int threads, int pillows,
                          const std::function<AskPillow()>& make_pillow, dataset::Progress& progress) {
  std::vector<Doubt> doubts = judge_natively(dataset, threads, progress);
  const auto make_work = [&] {
    return [&, ask = make_pillow()](std::uint64_t place) {
      if (Doubt& doubt = doubts[place]; doubt.is_for_pillow) settle(doubt.judgement, ask(dataset.location(doubt.row)));
    };
  };
  if (const auto count = static_cast<std::size_t>(std::ranges::count(doubts, true, &Doubt::is_for_pillow)); count > 0) {
    // Starting Python takes as long as decoding this many.
    constexpr std::size_t kFilesForEach = 32;
    progress.start("asking Pillow", "files");
    share_out(doubts.size(), static_cast<int>(std::min<std::size_t>(pillows, count / kFilesForEach + 1)), make_work,
              progress);
  }
  CheckReport report;
  for (Doubt& doubt : doubts) {
    auto& [verdict, reason] = doubt.judgement;
    if (verdict == Judgement::kGood) continue;
    const dataset::Entry entry = dataset.at(doubt.row);
    if (!entry.origin.empty()) reason += fmt::format(" (packed from {})", entry.origin);
    (verdict == Judgement::kBad ? report.bad : report.unchecked)
        .push_back({doubt.row, dataset.describe(entry), std::move(reason)});
  }
  return report;
}

}  // namespace stoker::engine
