#include "stoker/loader/engine/shrink.h"

#include <algorithm>
#include <cmath>

#include "stoker/loader/codec/jpeg_encoder.h"
#include "stoker/loader/plan/ops/resize.h"

namespace stoker::engine {

constexpr int kChannels = 3;

Shrinker::Shrinker(int max_side, int quality) : max_side_(max_side), quality_(quality) {
  pipeline_.channels_last = true;
  for (int level = 0; level < 256 * kChannels; ++level) pipeline_.table.push_back(static_cast<std::uint8_t>(level));
}

std::optional<std::string> Shrinker::shrink(codec::Bytes file) {
  const std::optional<Size> before = runner_.open(pipeline_, file);
  if (!before || std::max(before->width, before->height) <= max_side_) return std::nullopt;
  const double scale = static_cast<double>(max_side_) / std::max(before->width, before->height);
  const auto scaled = [&](int side) { return std::max(1, static_cast<int>(std::lround(side * scale))); };
  const Size after{scaled(before->width), scaled(before->height)};
  draft_.reset(*before, kChannels);
  draft_.add(plan::op::Resize{after, plan::Filter::kLanczos, plan::Arithmetic::kPillow});
  if (!runner_.decode(pipeline_, draft_)) return std::nullopt;
  std::uint8_t* pixels = pixels_.reserve(pipeline_.output_bytes(draft_));
  runner_.finish(pipeline_, draft_, pixels);
  return codec::encode_jpeg({pixels, after.width, after.height, kChannels, kChannels, after.width * kChannels, 1},
                            quality_);
}

}  // namespace stoker::engine
