#include "stoker/loader/codec/decoder.h"

#include <utility>

namespace stoker::codec {

Decoder::Decoder() : formats_{make_jpeg_format(), make_png_format(), make_webp_format()} {}

std::optional<Size> Decoder::open(Bytes bytes) { return find_format(bytes, &Format::open); }

std::optional<Size> Decoder::reopen(Bytes bytes) { return find_format(bytes, &Format::reopen); }

std::optional<Size> Decoder::find_format(Bytes bytes, std::optional<Size> (Format::*read_header)(Bytes)) {
  opened_ = nullptr;
  for (const auto& format : formats_) {
    if (const std::optional<Size> size = (*format.*read_header)(bytes)) {
      opened_ = format.get();
      return size;
    }
  }
  return std::nullopt;
}

std::vector<std::uint8_t> Decoder::make_seek_table(std::size_t max_bytes) {
  return opened_ == nullptr ? std::vector<std::uint8_t>() : opened_->make_seek_table(max_bytes);
}

void Decoder::use_seek_table(Bytes table) {
  if (opened_ != nullptr) opened_->use_seek_table(table);
}

std::optional<ImageView> Decoder::decode(const Rect& region, Scratch& memory) {
  if (opened_ == nullptr) return std::nullopt;
  return std::exchange(opened_, nullptr)->decode(region, memory);
}

}  // namespace stoker::codec
