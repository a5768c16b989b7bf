#include "stoker/loader/codec/jpeg_encoder.h"

// clang-format off
#include <cstdio>  // jpeglib.h needs FILE and size_t declared first.
#include <jpeglib.h>
// clang-format on

#include <csetjmp>
#include <cstdlib>

#include "stoker/base/error.h"

namespace stoker::codec {
namespace {

// libjpeg reports failure by a long jump, so `write` holds nothing with a destructor.
struct Encoder {
  Encoder() = default;
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;
  ~Encoder() {
    jpeg_destroy_compress(&info);
    std::free(file);
  }

  bool write(const ImageView& pixels, int quality) {
    info.err = jpeg_std_error(&errors);
    info.client_data = this;
    errors.error_exit = [](j_common_ptr common) {
      std::longjmp(static_cast<Encoder*>(common->client_data)->failure, 1);
    };
    if (setjmp(failure) != 0) {
      file = nullptr;  // libjpeg may have freed it for a larger one.
      return false;
    }
    jpeg_create_compress(&info);
    jpeg_mem_dest(&info, &file, &file_bytes);
    info.image_width = pixels.width;
    info.image_height = pixels.height;
    info.input_components = pixels.channels;
    info.in_color_space = pixels.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&info);
    jpeg_set_quality(&info, quality, TRUE);
    jpeg_start_compress(&info, TRUE);
    while (info.next_scanline < info.image_height) {
      JSAMPROW row = pixels.row(static_cast<int>(info.next_scanline));
      jpeg_write_scanlines(&info, &row, 1);
    }
    jpeg_finish_compress(&info);
    return true;
  }

  jpeg_compress_struct info{};
  jpeg_error_mgr errors{};
  std::jmp_buf failure{};
  unsigned char* file = nullptr;
  unsigned long file_bytes = 0;
};

}  // namespace

std::string encode_jpeg(const ImageView& pixels, int quality) {
  Encoder encoder;
  if (!encoder.write(pixels, quality))
    throw Error("cannot encode {} x {} pixels as a JPEG", pixels.width, pixels.height);
  return {reinterpret_cast<const char*>(encoder.file), encoder.file_bytes};
}

}  // namespace stoker::codec
