#pragma once

#include <array>
#include <memory>

#include "stoker/loader/codec/format.h"

namespace stoker::codec {

// Decodes JPEG, PNG and WebP, told apart by their content. One for each thread; it keeps its state between files.
class Decoder final : public Format {
 public:
  Decoder();

  std::optional<Size> open(Bytes bytes) override;
  std::optional<Size> reopen(Bytes bytes) override;
  bool is_sure_to_decode() override { return opened_ != nullptr && opened_->is_sure_to_decode(); }
  std::vector<std::uint8_t> make_seek_table(std::size_t max_bytes) override;
  void use_seek_table(Bytes table) override;
  std::optional<ImageView> decode(const Rect& region, Scratch& memory) override;

 private:
  std::optional<Size> find_format(Bytes bytes, std::optional<Size> (Format::*read_header)(Bytes));

  std::array<std::unique_ptr<Format>, 3> formats_;
  Format* opened_ = nullptr;
};

// Each declines the files of the others.
std::unique_ptr<Format> make_jpeg_format();
std::unique_ptr<Format> make_png_format();
std::unique_ptr<Format> make_webp_format();

}  // namespace stoker::codec
