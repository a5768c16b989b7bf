#include "stoker/loader/engine/shrink.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <unordered_set>

#include "stoker/loader/codec/jpeg_encoder.h"
#include "stoker/loader/codec/metadata.h"
#include "stoker/loader/codec/shrink_png.h"
#include "stoker/loader/dataset/descriptors.h"
#include "stoker/loader/plan/ops/resize.h"

namespace stoker::engine {
namespace {

constexpr int kChannels = 3;

// A mask's values are labels. It has few of them, or lies in large flat areas.
bool is_mask(const ImageView& pixels) {
  const std::size_t few = pixels.channels == 1 ? 160 : 256;
  std::unordered_set<std::uint32_t> values;
  std::int64_t changes = 0;
  std::uint32_t last = ~0U;
  for (int y = 0; y < pixels.height; ++y) {
    for (int x = 0; x < pixels.width; ++x) {
      const std::uint8_t* pixel = pixels.row(y) + x * pixels.pixel_stride;
      const std::uint32_t value = pixels.channels == 1 ? pixel[0] : pixel[0] | pixel[1] << 8 | pixel[2] << 16;
      if (value == std::exchange(last, value)) continue;
      ++changes;
      if (values.size() <= few) values.insert(value);
    }
  }
  return values.size() <= few || changes * 20 < pixels.size().pixels();
}

// Whether a PNG or WebP file has more than a JPEG can hold: transparency, a palette or 16 bits.
bool has_more_than_jpeg(std::string_view file) {
  if (file.starts_with("RIFF")) {
    return (file.substr(12, 4) == "VP8X" && (file[20] & 0x10) != 0) ||
           (file.substr(12, 4) == "VP8L" && (file[24] & 0x10) != 0);
  }
  const bool is_plain = file[24] == 8 && (file[25] == 0 || file[25] == 2);
  return !is_plain || file.substr(0, file.find("IDAT")).find("tRNS") != std::string_view::npos;
}

}  // namespace

Shrinker::Shrinker(int max_side, int quality) : max_side_(max_side), quality_(quality) {
  pipeline_.channels_last = true;
  for (int level = 0; level < 256 * kChannels; ++level) pipeline_.table.push_back(static_cast<std::uint8_t>(level));
}

std::optional<std::string> Shrinker::shrink(codec::Bytes file) {
  errno = 0;
  std::optional<std::string> smaller = shrink_or_decline(file);
  // The libraries decline for lack of memory, too.
  if (!smaller) throw_if_shortage(errno);
  return smaller;
}

std::optional<std::string> Shrinker::shrink_or_decline(codec::Bytes file) {
  const std::optional<Size> before = runner_.open(pipeline_, file);
  if (!before || std::max(before->width, before->height) <= max_side_) return std::nullopt;
  const double scale = static_cast<double>(max_side_) / std::max(before->width, before->height);
  const auto scaled = [&](int side) { return std::max(1, static_cast<int>(std::lround(side * scale))); };
  const Size after{scaled(before->width), scaled(before->height)};
  const std::string_view bytes(reinterpret_cast<const char*>(file.data()), file.size());
  if (bytes.starts_with("\xFF\xD8")) return as_jpeg(file, nullptr, *before, after);

  const std::optional<ImageView> pixels = runner_.decode_whole(*before);
  if (!pixels) return std::nullopt;
  // A lossy WebP is no mask.
  const bool holds_labels = bytes.substr(12, 4) != "VP8 " && is_mask(*pixels);
  if (!holds_labels && !has_more_than_jpeg(bytes)) return as_jpeg(file, &*pixels, *before, after);
  return bytes.starts_with("RIFF") ? std::nullopt : codec::shrink_png(file, after, holds_labels);
}

std::optional<std::string> Shrinker::as_jpeg(codec::Bytes file, const ImageView* pixels, Size before, Size after) {
  draft_.reset(before, kChannels);
  draft_.add(plan::op::Resize{after, plan::Filter::kLanczos, plan::Arithmetic::kPillow});
  if (!(pixels != nullptr ? runner_.borrow(pipeline_, draft_, *pixels) : runner_.decode(pipeline_, draft_)))
    return std::nullopt;
  std::uint8_t* out = pixels_.reserve(pipeline_.output_bytes(draft_));
  runner_.finish(pipeline_, draft_, out);
  std::string jpeg =
      codec::encode_jpeg({out, after.width, after.height, kChannels, kChannels, after.width * kChannels, 1}, quality_);
  // After the start marker and the JFIF segment.
  constexpr std::size_t kJfifEnd = 20;
  return jpeg.insert(kJfifEnd, codec::display_segments(file));
}

}  // namespace stoker::engine
