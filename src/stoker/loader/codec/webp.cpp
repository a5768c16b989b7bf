#include <webp/decode.h>

#include <cstring>

#include "stoker/loader/codec/decoder.h"

namespace stoker::codec {
namespace {

// libwebp also takes a bare stream, or a container that is cut after the pixels; Pillow takes neither.
bool is_whole_container(Bytes bytes) {
  if (bytes.size() < 16 || std::memcmp(bytes.data(), "RIFF", 4) != 0 || std::memcmp(&bytes[8], "WEBPVP8", 7) != 0) {
    return false;
  }
  const auto chunk_end = [&](std::size_t at) {
    const std::size_t length =
        bytes[at + 4] | (bytes[at + 5] << 8) | (bytes[at + 6] << 16) | (static_cast<std::size_t>(bytes[at + 7]) << 24);
    return at + 8 + length + length % 2;
  };
  const std::size_t end = chunk_end(0);
  if (end > bytes.size()) return false;
  std::size_t at = 12;
  while (at + 8 <= end) at = chunk_end(at);
  return at == end;
}

class WebpFormat final : public Format {
 public:
  std::optional<Size> open(Bytes bytes) override {
    if (!is_whole_container(bytes) || WebPGetFeatures(bytes.data(), bytes.size(), &features_) != VP8_STATUS_OK ||
        features_.has_animation != 0) {
      return std::nullopt;
    }
    bytes_ = bytes;
    return Size{features_.width, features_.height};
  }

  // libwebp's own cropping changes the chroma at the edge, so this decodes everything.
  std::optional<ImageView> decode(const Rect& region, Scratch& memory) override {
    const bool alpha = features_.has_alpha != 0;
    const ImageView out = interleaved_image(memory, {features_.width, features_.height}, 3, alpha ? 4 : 3);
    const auto decode_into = alpha ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
    const int stride = static_cast<int>(out.row_stride);
    if (decode_into(bytes_.data(), bytes_.size(), out.data, out.row_stride * out.height, stride) == nullptr) {
      return std::nullopt;
    }
    return out.cropped(region);
  }

 private:
  Bytes bytes_;
  WebPBitstreamFeatures features_{};
};

}  // namespace

std::unique_ptr<Format> make_webp_format() { return std::make_unique<WebpFormat>(); }

}  // namespace stoker::codec
