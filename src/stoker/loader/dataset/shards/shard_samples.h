#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "stoker/base/parallel.h"
#include "stoker/loader/dataset/index/index_format.h"
#include "stoker/loader/dataset/shards/shard_options.h"
#include "stoker/loader/dataset/shards/tar.h"

// Which members of a tar make one sample.
namespace stoker::dataset {

struct Member : TarMember {
  std::string extension;  // All after the first dot of the last part of its name, in lower case.
  std::optional<std::int64_t> number;
  std::size_t place = 0;  // In the tar.

  // "seg.png" is also a "png".
  bool is_a(std::string_view ending) const;
};

struct Sample {
  const Member* image;
  std::vector<const Member*> others;

  const Member* find(std::string_view extension) const;
};

struct Shard {
  std::uint64_t bytes = 0;
  std::deque<Member> members;
  std::vector<Sample> samples;
  std::vector<LeftOut> left_out;
  const Member* table = nullptr;  // One that belongs to no sample, and may hold the labels of all.
};

// Members are one sample if their names agree up to the first dot, unless the dots are part of the images' own names,
// as in "cat.0.jpg". The options' extensions are in lower case, without a dot in front. Throws Error.
void read_shard(const std::string& path, const ShardOptions& options, Shard& shard, const Stop& stop);

}  // namespace stoker::dataset
