#include "stoker/loader/dataset/dataset.h"

#include <fcntl.h>

#include <algorithm>

#include "stoker/loader/dataset/descriptors.h"
#include "stoker/loader/dataset/neighbours.h"

namespace stoker::dataset {

Dataset::Dataset(Source source, const Reuse& reuse, Progress& progress) : source_(std::move(source)) {
  index_ = indexes_.emplace_back(index_of(source_, reuse, progress)).get();
  // A worker process needs the samples that its parent has.
  if (!reuse.fingerprint) compare_classes_with_neighbours(source_, index(), progress);
}

void Dataset::visit(std::uint64_t first, std::uint64_t end, const std::function<void(const Entry&)>& visitor) const {
  const Index& current = index();
  try {
    current.visit(first, end, [&](const Entry& entry) {
      visitor(entry);
      ++first;
    });
  } catch (const DamagedIndex&) {
    repair(current);
    index().visit(first, end, visitor);
  }
}

void Dataset::repair(const Index& damaged) const {
  const std::lock_guard lock(repairing_);
  if (index_ != &damaged) return;
  Progress unseen;
  std::unique_ptr<Index> whole = index_of(source_, {Reuse::kIfFreshAndWhole, damaged.fingerprint()}, unseen);
  // Packed shards come back without their checksums, and so with another fingerprint.
  if (source_.kind == Kind::kShards ? whole->size() != damaged.size() : whole->fingerprint() != damaged.fingerprint()) {
    throw Error("the index of {} was damaged, and the dataset has changed since; open it again", source_.paths[0]);
  }
  index_ = indexes_.emplace_back(std::move(whole)).get();
}

Entry Dataset::at(std::uint64_t row) const {
  Entry found;
  visit(row, row + 1, [&](const Entry& entry) { found = entry; });
  return found;
}

Location Dataset::location(const Entry& entry) const {
  if (source_.kind != Kind::kShards) return {join_path(source_.root, entry.name)};
  return {join_path(source_.root, index().about().sources.at(entry.shard).name),
          Location::Part{entry.offset, entry.size, entry.checksum}};
}

std::string Dataset::describe(const Entry& entry) const {
  const std::string path = location(entry).path;
  return source_.kind == Kind::kShards ? path + ':' + entry.name : path;
}

void Dataset::read_ahead(std::uint64_t first, std::uint64_t end) const {
  constexpr std::size_t kReadBytes = std::size_t{1} << 20;
  // Beyond this, the members of a tar are not in the order of its samples.
  constexpr std::uint64_t kMaxGapBytes = std::uint64_t{16} << 20;
  struct Stretch {
    std::string path;
    std::uint64_t start;
    std::uint64_t end;
  };
  std::vector<Stretch> stretches;
  visit(first, end, [&](const Entry& entry) {
    std::string path = location(entry).path;
    if (stretches.empty() || stretches.back().path != path || entry.offset - stretches.back().end > kMaxGapBytes) {
      stretches.push_back({std::move(path), entry.offset, 0});
    }
    stretches.back().end = entry.offset + entry.size;
  });
  Scratch memory;
  for (const Stretch& stretch : stretches) {
    const OpenTurn turn;
    const UniqueFd fd(::open(stretch.path.c_str(), O_RDONLY | O_CLOEXEC));
    for (std::uint64_t at = stretch.start; fd && at < stretch.end; at += kReadBytes) {
      const std::size_t bytes = std::min<std::uint64_t>(kReadBytes, stretch.end - at);
      if (::pread(fd.get(), memory.reserve(kReadBytes), bytes, static_cast<off_t>(at)) <= 0) break;
    }
  }
}

}  // namespace stoker::dataset
