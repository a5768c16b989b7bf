#pragma once

#include <array>
#include <optional>
#include <vector>

#include "stoker/loader/codec/entropy_reader.h"

namespace stoker::codec {

// What the header says of a single-scan, Huffman-coded, 8-bit JPEG in grey or YCbCr.
struct BaselineFrame {
  struct Component {
    std::array<std::int16_t, 64> quantisers{};  // In reading order.
    HuffmanSpec dc;
    HuffmanSpec ac;
  };

  Size size;
  Size sampling;  // Of the luma: 1 x 1, 2 x 1 or 2 x 2. The chroma's is 1 x 1.
  int component_count = 0;
  std::array<Component, 3> components;
  int restart_interval = 0;
  Bytes scan;        // From the entropy-coded data to the end of the file.
  Bytes seek_table;  // May be empty.
};

// Decodes a region to the very pixels of libjpeg-turbo, doing nothing for the blocks outside it but step over them.
class BaselineDecoder {
 public:
  // Planar. Nothing if the file is irregular in any way, and so for libjpeg-turbo to decode.
  std::optional<ImageView> decode(const BaselineFrame& frame, const Rect& region, Scratch& memory);

  std::vector<std::uint8_t> make_seek_table(const BaselineFrame& frame, std::size_t max_bytes);

  // False if one of the frame's Huffman tables is invalid.
  bool build_tables(const BaselineFrame& frame);

 private:
  void lay_out(const BaselineFrame& frame, Size mcus, Scratch& memory);
  bool decode_planes(const BaselineFrame& frame, const Rect& mcus);
  void replicate_chroma_edges(const BaselineFrame& frame, const Rect& mcus);
  ImageView to_rgb(const BaselineFrame& frame, const Rect& region, const Rect& mcus, Scratch& memory);

  EntropyReader reader_;
  std::array<HuffmanTable, 3> dc_tables_;
  std::array<HuffmanTable, 3> ac_tables_;
  std::vector<McuBlock> blocks_;
  Scratch coefficients_;
  std::array<ImageView, 3> planes_;  // Each component of the MCUs that cover the region.
  std::array<Scratch, 3> plane_memory_;
  Scratch upsampled_;
};

}  // namespace stoker::codec
