#include "stoker/cli/pack.h"

#include <cmath>

#include "stoker/base/keyed_random.h"
#include "stoker/base/parallel.h"
#include "stoker/base/text.h"
#include "stoker/cli/open_dataset.h"
#include "stoker/cli/output.h"
#include "stoker/cli/seek_tables.h"
#include "stoker/host/usable_cores.h"
#include "stoker/loader/dataset/file_reader.h"
#include "stoker/loader/dataset/seek/seek_finder.h"
#include "stoker/loader/dataset/shards/pack.h"
#include "stoker/loader/engine/shrink.h"

namespace stoker::cli {
namespace {

// Changes with what shrinking makes of a file, so that packing never goes on from shards of other rules.
constexpr std::uint64_t kShrinkingRules = 2;

void add_shrinking(const PackOptions& options, std::atomic<std::uint64_t>& shrunk, dataset::PackOptions& packing) {
  packing.threads = static_cast<int>(std::ceil(host::usable_cores())) + 2;
  packing.rewrite_key = KeyedRandom::derive(KeyedRandom::derive(options.max_side, options.quality), kShrinkingRules);
  packing.make_rewrite = [&] {
    return [&, shrinker = std::make_shared<engine::Shrinker>(options.max_side, options.quality)](codec::Bytes file) {
      std::optional<std::string> smaller = shrinker->shrink(file);
      if (smaller) ++shrunk;
      return smaller;
    };
  };
}

}  // namespace

int pack(const PackOptions& options) {
  dataset::Progress progress(progress_output());
  const std::unique_ptr<dataset::Dataset> samples = open_dataset(options.dataset, {}, progress, true);
  dataset::PackOptions packing{
      .shard_bytes = options.shard_bytes, .shuffle = options.shuffle, .threads = dataset::kStorageThreads};
  std::atomic<std::uint64_t> shrunk = 0;
  if (options.max_side > 0) add_shrinking(options, shrunk, packing);
  if (options.threads > 0) packing.threads = options.threads;
  const dataset::PackTotals totals = dataset::pack(*samples, options.out, packing, progress);

  std::string text =
      fmt::format("{} in {} ({}) in {}\n", counted(samples->size(), "sample", "samples"),
                  counted(totals.shards, "shard", "shards"), format_bytes(totals.bytes), printable(options.out));
  if (totals.samples_kept > 0)
    text += fmt::format("{} of them had been packed before\n", dataset::with_commas(totals.samples_kept));
  if (const std::uint64_t packed = samples->size() - totals.samples_kept; options.max_side > 0 && packed > 0) {
    text += fmt::format(
        "{} shrunk; {} unchanged, being small enough, readable only by Pillow, or WebP that JPEG would spoil\n",
        dataset::with_commas(shrunk), dataset::with_commas(packed - shrunk));
  }
  print(stdout, text);
  if (!options.no_seek) {
    const dataset::Dataset packed(dataset::source_at(options.out), {}, progress);
    print(stdout, write_seek_tables(packed, options.out + "/" + dataset::kShardSeekStore, 0666, progress));
  }
  return 0;
}

}  // namespace stoker::cli
