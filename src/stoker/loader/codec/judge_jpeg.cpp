// clang-format off
#include <cstdio>  // jpeglib.h needs FILE and size_t declared first.
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <csetjmp>

#include "stoker/loader/codec/jpeg_markers.h"
#include "stoker/loader/codec/judge.h"

namespace stoker::codec {
namespace {

// Pillow feeds libjpeg this much at a time, and after the last row it feeds no more.
constexpr std::size_t kPillowReadBytes = 65536;

// Decodes as Pillow does: warnings pass, and running out of bytes is an error until the last row.
// libjpeg reports failure by a long jump, so `decode` holds nothing with a destructor.
class Trial {
 public:
  enum Outcome { kDecoded, kTruncated, kFailed, kTooLarge, kUnusualLayout };

  explicit Trial(Bytes file) : file_(file) {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = [](j_common_ptr info) { std::longjmp(static_cast<Trial*>(info->client_data)->failure_, 1); };
    errors_.output_message = [](j_common_ptr) {};
    source_.next_input_byte = file.data();
    source_.bytes_in_buffer = file.size();
    source_.init_source = source_.term_source = [](j_decompress_ptr) {};
    source_.fill_input_buffer = [](j_decompress_ptr) -> boolean { return FALSE; };
    source_.resync_to_restart = jpeg_resync_to_restart;
    source_.skip_input_data = [](j_decompress_ptr info, long count) {
      const auto skipped = std::min<std::size_t>(std::max(count, 0L), info->src->bytes_in_buffer);
      info->src->next_input_byte += skipped;
      info->src->bytes_in_buffer -= skipped;
    };
  }
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial() { jpeg_destroy_decompress(&info_); }

  Outcome decode() {
    if (setjmp(failure_) != 0) return kFailed;
    jpeg_create_decompress(&info_);
    info_.src = &source_;
    if (jpeg_read_header(&info_, TRUE) == JPEG_SUSPENDED) return kTruncated;
    if (std::int64_t{info_.image_width} * info_.image_height > kMostPixelsForPillow) return kTooLarge;
    if (info_.arith_code != FALSE || info_.data_precision != 8 || info_.jpeg_color_space == JCS_UNKNOWN)
      return kUnusualLayout;
    if (jpeg_start_decompress(&info_) == FALSE) return kTruncated;
    JSAMPARRAY row = info_.mem->alloc_sarray(common(), JPOOL_IMAGE, info_.output_width * info_.output_components, 1);
    while (info_.output_scanline < info_.output_height) {
      if (jpeg_read_scanlines(&info_, row, 1) != 1) return kTruncated;
    }
    const std::size_t used = file_.size() - source_.bytes_in_buffer;
    source_.bytes_in_buffer = std::min(source_.bytes_in_buffer, kPillowReadBytes - 1 - (used - 1) % kPillowReadBytes);
    jpeg_finish_decompress(&info_);
    return kDecoded;
  }

  std::string message() {
    std::array<char, JMSG_LENGTH_MAX> text{};
    errors_.format_message(common(), text.data());
    return text.data();
  }

  // Pillow's own libjpeg may be newer, and read lossless files.
  bool may_be_this_library() const {
    return errors_.msg_code == JERR_SOF_UNSUPPORTED && errors_.msg_parm.i[0] == 0xC3 && info_.input_scan_number == 0;
  }
  bool lacked_memory() const { return errors_.msg_code == JERR_OUT_OF_MEMORY; }
  bool has_warned() const { return errors_.num_warnings > 0; }
  const jpeg_decompress_struct& info() const { return info_; }

 private:
  j_common_ptr common() { return reinterpret_cast<j_common_ptr>(&info_); }

  Bytes file_;
  jpeg_decompress_struct info_{};
  jpeg_error_mgr errors_{};
  jpeg_source_mgr source_{};
  std::jmp_buf failure_{};
};

}  // namespace

Judgement judge_jpeg(Bytes file) {
  Trial trial(file);
  switch (trial.decode()) {
    case Trial::kTruncated:
      return {Judgement::kBad, "the JPEG file is truncated"};
    case Trial::kTooLarge:
      return too_many_pixels(trial.info().image_width, trial.info().image_height);
    case Trial::kFailed:
      if (trial.lacked_memory()) throw std::bad_alloc();
      if (!trial.may_be_this_library())
        return {Judgement::kBad, fmt::format("the JPEG data is damaged: {}", trial.message())};
      [[fallthrough]];
    case Trial::kUnusualLayout:
      return {Judgement::kUnchecked, "a rare kind of JPEG, which is left to Pillow"};
    case Trial::kDecoded:
      break;
  }
  if (trial.has_warned()) return {Judgement::kUnchecked, "a JPEG with a flaw that Pillow usually passes over"};
  // Pillow reads the header by rules of its own.
  return is_whole_plain_jpeg(file) ? Judgement()
                                   : Judgement{Judgement::kUnchecked, "an irregular JPEG, which is left to Pillow"};
}

}  // namespace stoker::codec
