#include "stoker/doctor/diagnose/cache_advice.h"

#include <algorithm>
#include <cmath>

#include "stoker/base/cache_size.h"

namespace stoker::diagnose {
namespace {

using telemetry::DecodedImages;

constexpr double kMiB = 1 << 20;
constexpr double kFewestSamples = 8;

const DecodedImages* images_of(const Signs& signs) {
  const auto& all = signs.job.probe->profile.images;
  const auto named = std::ranges::find(all, signs.loader->dataset, &DecodedImages::dataset);
  if (named != all.end()) return &*named;
  // A trainer may wrap the dataset on its way to the workers.
  return all.size() == 1 && signs.job.probe->loaders.size() == 1 ? &all.front() : nullptr;
}

}  // namespace

void advise_cache(const Signs& signs, Finding& finding) {
  // The files are still read in every epoch, and a notebook has no command to run again.
  if (signs.bottleneck != Bottleneck::kCpu || signs.job.job.notebook || signs.loader == nullptr) return;
  const telemetry::LoaderFacts& loader = *signs.loader;
  const DecodedImages* images = images_of(signs);
  const auto available = signs.usage[telemetry::Reading::kAvailableMemoryBytes];
  if ((loader.fixable != true && !loader.native) || !loader.exempted_by.empty() || !available) return;
  if (images == nullptr || images->samples < kFewestSamples || images->bytes <= 0 || images->seconds <= 0) return;

  const auto given = static_cast<double>(loader.cache.budget_bytes);
  const double room = cache_room_bytes(*available + static_cast<double>(loader.cache.used_bytes));
  const double decode_share = std::min(images->decode_seconds / images->seconds, 1.0);
  if (room < kMiB || decode_share < kNotableShare) return;

  if (!loader.cache.samples) {
    if (given > 0 || images->batches <= 0) return;
    const auto size = cache_bytes_to_advise(room, room);
    finding.settings.push_back({"cache_size", size_as_typed(size)});
    finding.settings.push_back({"cached_batches", std::floor(size * images->batches / images->bytes)});
    finding.remedies.emplace_back("cache_some_images");
    return;
  }
  const double needed = images->bytes / images->samples * static_cast<double>(*loader.cache.samples);
  // With one that is large enough, the decoding was that of the first epoch.
  if (needed <= std::max(given, 0.0)) return;
  const auto size = cache_bytes_to_advise(needed, room);
  if (decode_share * (std::min<double>(size, needed) - given) / (needed - given) < kNotableShare) return;
  finding.note("decoded_bytes", needed);
  finding.settings.push_back({"cache_size", size_as_typed(size)});
  finding.settings.push_back({"cached_share", std::min(size / needed, 1.0)});
  finding.remedies.emplace_back(given > 0 ? "larger_cache" : "cache_images");
}

}  // namespace stoker::diagnose
