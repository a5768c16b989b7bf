#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "stoker/loader/dataset/dataset.h"
#include "stoker/loader/dataset/order.h"

namespace stoker::dataset {

struct PackOptions {
  // Gives a JPEG or PNG to store instead of a file, or nothing to store the file as it is.
  using Rewrite = std::function<std::optional<std::string>(std::span<const std::uint8_t>)>;

  std::uint64_t shard_bytes = std::uint64_t{1} << 30;
  bool shuffle = false;
  int threads = 16;
  std::function<Rewrite()> make_rewrite;  // Called once by each thread, if it is set.
  std::uint64_t rewrite_key = 0;          // Differs for rewrites that give different bytes.
};

// One sample, ready to go into a shard.
struct PackedSample {
  std::string members;
  Entry entry;  // Its offset counts from the start of `members`.
  std::uint64_t stamp = 0;
};

// The samples of a folder or a list, in the order of packing.
class PackSamples {
 public:
  PackSamples(const Dataset& dataset, const PackOptions& options);

  // Throws Error if the file cannot be read.
  void make(std::uint64_t place, const PackOptions::Rewrite& rewrite, Scratch& memory, PackedSample& sample) const;

  // The sum of the stamps that these samples would have now. They change with the options, and with each sample's
  // name, label, size and time.
  std::uint64_t stamps(std::uint64_t first, std::uint64_t end, const std::function<void()>& tick) const;

 private:
  Entry entry_at(std::uint64_t place) const;
  std::uint64_t stamp(std::uint64_t place, const Entry& entry) const;

  const Dataset& dataset_;
  std::uint64_t job_key_;
  std::optional<Permutation> shuffle_;
};

}  // namespace stoker::dataset
