#include "stoker/loader/dataset/shards/pack.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>
#include <condition_variable>
#include <filesystem>
#include <set>

#include "stoker/base/file.h"
#include "stoker/base/parallel.h"
#include "stoker/loader/dataset/class_names.h"
#include "stoker/loader/dataset/descriptors.h"
#include "stoker/loader/dataset/shards/shard_paths.h"
#include "stoker/loader/dataset/shards/shard_writer.h"

namespace stoker::dataset {
namespace {

namespace fs = std::filesystem;

std::string shard_name(std::size_t number) { return fmt::format("shard-{:06}.tar", number); }

void make_folder(const fs::path& folder) {
  std::error_code failed;
  fs::create_directories(folder, failed);
  if (failed) throw FileError("make the folder", folder, failed.value());
}

bool is_inside(const fs::path& path, const fs::path& folder) {
  const std::string inner = fs::weakly_canonical(fs::absolute(path)) / "";
  return inner.starts_with((fs::weakly_canonical(fs::absolute(folder)) / "").native());
}

bool holds(const fs::path& file, const std::string& contents) {
  if (!fs::is_regular_file(file)) return false;
  const std::optional<std::string> start = try_read_file(file, contents.size() + 1);
  if (!start) throw_if_shortage(errno);
  return start == contents;
}

class Packer {
 public:
  Packer(const Dataset& dataset, const fs::path& out, const PackOptions& options, Progress& progress)
      : dataset_(dataset),
        samples_(dataset, options),
        options_(options),
        progress_(progress),
        out_(out),
        work_(out / kUnfinishedName) {}

  PackTotals run() {
    make_folder(out_);
    const UniqueFd lock(::open(out_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!lock) throw_if_shortage(errno);
    if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      throw Error("another `stoker pack` is writing to {}", out_.native());
    }
    std::uint64_t kept = dataset_.size();
    if (fs::exists(out_ / kPackedIndexName)) {
      accept_finished();
    } else {
      refuse_others_files();
      claim_folder();
      keep_finished_shards();
      kept = packed_;
      write_shards();
      write_index();
    }
    std::error_code ignored;
    fs::remove_all(work_, ignored);
    PackTotals totals{.shards = shards_.size(), .samples_kept = kept};
    for (const About::Named& shard : shards_) totals.bytes += shard.number;
    return totals;
  }

 private:
  std::string part_path(const std::string& shard) const { return work_ / (shard + ".index"); }

  bool is_in_place(const About::Named& shard) const {
    std::error_code failed;
    return fs::file_size(out_ / shard.name, failed) == shard.number;
  }

  // Whether the samples from `first` on are still those of this index, and its shards are still there.
  bool is_current(const Index& index, std::uint64_t first) const {
    return index.size() <= dataset_.size() - first &&
           std::ranges::all_of(index.about().sources, [&](const auto& shard) { return is_in_place(shard); }) &&
           index.about().pack_stamp == samples_.stamps(first, first + index.size(), [&] { progress_.poll(); });
  }

  [[noreturn]] void refuse(std::string_view what) const {
    throw Error("{} already holds {}; remove it, or name another folder", out_.native(), what);
  }

  // Each shard of an earlier run has its part in the working folder, written before it.
  void refuse_others_files() const {
    for (const std::string& name : tars_in(out_)) {
      if (!fs::exists(part_path(name))) refuse(fmt::format("tar files, such as {}", name));
    }
    const ClassesFile ours = classes();
    for (const std::string_view name : {kClassesName, kEscapedClassesName}) {
      if (fs::exists(out_ / name) && !holds(out_ / name, ours.contents))
        refuse(fmt::format("a {} of other classes", name));
    }
  }

  void claim_folder() const {
    const std::string job = fmt::format("{}\n{} {} {}\n", fs::canonical(dataset_.source().paths[0]).native(),
                                        options_.shard_bytes, options_.shuffle, options_.rewrite_key);
    if (!tars_in(out_).empty() && !holds(work_ / "job", job)) {
      throw Error(
          "{} holds unfinished shards of another dataset, or with other options; repeat the command that began them, "
          "remove the folder, or name another",
          out_.native());
    }
    make_folder(work_);
    PendingFile file(work_ / "job.tmp", work_ / "job");
    file.write(job);
    file.commit();
  }

  ClassesFile classes() const {
    std::vector<std::string> names;
    for (const About::Named& each : dataset_.index().about().classes) names.push_back(each.name);
    return classes_file(names);
  }

  void accept_finished() {
    try {
      const std::unique_ptr<Index> index = Index::open(out_ / kPackedIndexName);
      const bool same_classes = index->about().classes == dataset_.index().about().classes;
      if (index->size() != dataset_.size() || !same_classes || !is_current(*index, 0)) {
        refuse("shards of other files or options, or only some of them");
      }
      shards_ = index->about().sources;
    } catch (const DamagedIndex&) {
      refuse("shards with a damaged index");
    }
  }

  void keep_finished_shards() {
    try {
      while (true) {
        const std::unique_ptr<Index> part = Index::open(part_path(shard_name(shards_.size())));
        part->verify();
        if (part->about().sources.size() != 1 || !is_current(*part, packed_)) break;
        shards_.push_back(part->about().sources[0]);
        packed_ += part->size();
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): this is where the earlier run ended.
    }
    std::vector<std::string> stale = tars_in(out_);
    std::set<std::string> kept;
    for (const About::Named& shard : shards_) kept.insert(shard.name);
    std::erase_if(stale, [&](const std::string& name) { return kept.contains(name); });
    if (!stale.empty())
      progress_.note(fmt::format("files have changed since the earlier run, so packing starts again from {}",
                                 shard_name(shards_.size())));
    for (const std::string& name : stale) fs::remove(out_ / name);
  }

  // Threads prepare samples side by side, and append them in turn.
  void write_shards() {
    const std::uint64_t first = packed_;
    std::atomic<std::uint64_t> next = first;
    std::mutex mutex;
    std::vector<std::condition_variable> turns(options_.threads);
    const auto work = [&](const Stop& stop) {
      const PackOptions::Rewrite rewrite = options_.make_rewrite ? options_.make_rewrite() : nullptr;
      Scratch memory;
      PackedSample sample;
      for (std::uint64_t place = next++; place < dataset_.size() && !stop; place = next++) {
        samples_.make(place, rewrite, memory, sample);
        std::unique_lock lock(mutex);
        while (packed_ != place && !stop) turns[place % turns.size()].wait_for(lock, std::chrono::milliseconds(50));
        if (stop) return;
        append(sample);
        turns[++packed_ % turns.size()].notify_all();
      }
    };
    progress_.start("packing", "samples");
    run_on_threads(options_.threads, work, [&] {
      progress_.update(packed_, static_cast<double>(packed_) / static_cast<double>(dataset_.size()));
    });
    if (shard_) end_shard();
    progress_.finish(packed_);
  }

  void append(const PackedSample& sample) {
    if (shard_ && shard_->bytes() + sample.members.size() > options_.shard_bytes) end_shard();
    if (!shard_) shard_.emplace(out_ / shard_name(shards_.size()), part_path(shard_name(shards_.size())));
    shard_->add(sample.members, sample.entry, sample.stamp);
  }

  void end_shard() {
    shard_->commit();
    shards_.push_back({shard_name(shards_.size()), shard_->bytes()});
    shard_.reset();
  }

  void write_index() {
    About about = dataset_.index().about();
    about.sources = shards_;
    about.left_out.clear();
    if (!about.classes.empty()) {
      const auto [name, contents] = classes();
      PendingFile names(work_ / name, out_ / name);
      names.write(contents);
      names.commit();
    }
    PendingFile file(work_ / kPackedIndexName, out_ / kPackedIndexName);
    IndexWriter writer(file.fd(), out_ / kPackedIndexName, Kind::kShards);
    for (std::size_t number = 0; number < shards_.size(); ++number) {
      const std::unique_ptr<Index> part = Index::open(part_path(shards_[number].name));
      part->visit(0, part->size(), [&](Entry entry) {
        entry.shard = number;
        writer.add(entry);
      });
      about.pack_stamp += part->about().pack_stamp;
    }
    writer.finish(about);
    file.commit();
    std::vector<std::string> paths;
    paths.reserve(shards_.size());
    for (const About::Named& shard : shards_) paths.push_back(out_ / shard.name);
    mark_as_packed(paths, out_ / kPackedIndexName);
  }

  const Dataset& dataset_;
  PackSamples samples_;
  const PackOptions& options_;
  Progress& progress_;
  fs::path out_;
  fs::path work_;
  std::vector<About::Named> shards_;  // Those that are finished, with their sizes.
  std::optional<ShardWriter> shard_;
  std::atomic<std::uint64_t> packed_ = 0;
};

}  // namespace

PackTotals pack(const Dataset& dataset, const std::string& out, const PackOptions& options, Progress& progress) {
  const Source& source = dataset.source();
  if (source.kind == Kind::kShards) throw Error("{} holds shards already; pack a folder or a list", source.paths[0]);
  if (dataset.size() == 0) throw Error("there are no images in {}", source.paths[0]);
  if (source.kind == Kind::kFolder && is_inside(out, source.paths[0])) {
    throw Error("{} is inside the dataset, where it would count as a class; name a folder outside it", out);
  }
  try {
    return Packer(dataset, out, options, progress).run();
  } catch (const FileError& error) {
    const int cause = error.error_number();
    if (cause != ENOSPC && cause != EDQUOT && cause != EFBIG) throw;
    throw Error("{}. The finished shards are kept: make room, and the same command goes on from there", error.what());
  }
}

}  // namespace stoker::dataset
