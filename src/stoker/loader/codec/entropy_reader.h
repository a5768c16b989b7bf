#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "stoker/loader/codec/format.h"
#include "stoker/loader/codec/huffman.h"
#include "stoker/loader/codec/seek_table.h"

namespace stoker::codec {

// One of the blocks that make up an MCU, in the order of the stream.
struct McuBlock {
  const HuffmanTable* dc = nullptr;
  const HuffmanTable* ac = nullptr;
  int component = 0;
  // The n-th MCU that is read puts it at block `n * per_mcu + column` of `row` (kernels/jpeg_stages.h).
  std::int16_t* row = nullptr;
  int per_mcu = 1;
  int column = 0;
};

// Decodes the coefficients of a baseline scan, and steps over the blocks that are not wanted.
// Every method returns false for a stream that is not perfectly regular; the reader must then be started again.
class EntropyReader {
 public:
  // `scan` starts at the entropy-coded data. `blocks` and `seek_table`, which may be empty, must last while the reader
  // is used.
  bool start(Bytes scan, std::span<const McuBlock> blocks, int mcu_count, int restart_interval, Bytes seek_table);

  // Goes forward to an MCU.
  bool seek(int mcu);

  // Adds the next MCUs' coefficients to rows that are zero.
  bool read(int count);

  const ScanCursor& cursor() const { return cursor_; }

 private:
  bool unstuff(Bytes scan);
  bool advance(int count, bool store);

  Scratch memory_;                       // The data, without its stuffed zeros and restart markers.
  std::vector<std::size_t> boundaries_;  // In bytes: where each restart interval starts, then where the last ends.
  std::span<const McuBlock> blocks_;
  int interval_ = 0;  // MCUs between restarts; all of them if there are none.
  int mcu_ = 0;
  ScanCursor cursor_;
  SeekTable seek_table_;
};

}  // namespace stoker::codec
