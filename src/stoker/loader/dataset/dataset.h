#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "stoker/loader/dataset/file_reader.h"
#include "stoker/loader/dataset/source.h"

namespace stoker::dataset {

// The samples of a folder, a list or shards, by number, for any number of threads. If its index turns out to be
// damaged, it is built again on the spot.
class Dataset {
 public:
  // Throws Error.
  Dataset(Source source, const Reuse& reuse, Progress& progress);

  const Source& source() const { return source_; }
  // It lasts as long as the dataset, but its entries are better read through the functions below.
  const Index& index() const { return *index_; }
  std::uint64_t size() const { return index().size(); }

  Entry at(std::uint64_t row) const;
  void visit(std::uint64_t first, std::uint64_t end, const std::function<void(const Entry&)>& visitor) const;

  Location location(const Entry& entry) const;
  Location location(std::uint64_t row) const { return location(at(row)); }

  // For people: the file's path, or "SHARD:MEMBER".
  std::string describe(const Entry& entry) const;

  // Reads the part of the shards that holds these rows from end to end, so that the kernel has it at hand.
  void read_ahead(std::uint64_t first, std::uint64_t end) const;

 private:
  void repair(const Index& damaged) const;

  Source source_;
  mutable std::atomic<const Index*> index_;
  mutable std::mutex repairing_;
  mutable std::vector<std::unique_ptr<Index>> indexes_;  // Another thread may still be reading a damaged one.
};

}  // namespace stoker::dataset
