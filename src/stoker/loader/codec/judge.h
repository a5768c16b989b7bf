#pragma once

#include <cstdint>
#include <string>

#include "stoker/loader/codec/decoder.h"

// Says, without Pillow, whether the loader would raise on a file. Pillow forgives much, so a file is bad only for a
// fault that it is known not to forgive.
namespace stoker::codec {

struct Judgement {
  enum Verdict { kGood, kBad, kUnchecked } verdict = kGood;
  std::string reason;
};

// By default, Pillow refuses a larger image as a decompression bomb.
inline constexpr std::int64_t kMostPixelsForPillow = 2 * std::int64_t{89'478'485};

// One for each thread.
class Judge {
 public:
  // Throws std::bad_alloc rather than blame the file.
  Judgement judge(Bytes file);

 private:
  Decoder decoder_;
  Scratch memory_;
};

// Whether a file that starts so is a JPEG, PNG or WebP. Any other is judged by its first 4 KiB.
bool needs_whole_file(Bytes start);

// For files that the decoders have declined.
Judgement judge_jpeg(Bytes file);
Judgement judge_png(Bytes file);
Judgement too_many_pixels(std::uint64_t width, std::uint64_t height);

}  // namespace stoker::codec
