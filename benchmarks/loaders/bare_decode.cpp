// The yardstick for CPU time: libjpeg-turbo decoding the training recipe's crops from memory, and nothing else.
// Usage: bare_decode PASSES FILE...   Prints the CPU seconds an image.

// clang-format off
#include <cstdio>  // jpeglib.h needs FILE and size_t declared first.
#include <jpeglib.h>
// clang-format on

#include <ctime>
#include <string>
#include <vector>

#include "stoker/base/file.h"
#include "stoker/loader/recipes/geometry.h"

namespace {

using namespace stoker;
using namespace stoker::plan;

void decode_crop(const std::string& file, const Step& crop, Draws& draws, Draft& draft, Scratch& memory) {
  jpeg_decompress_struct info{};
  jpeg_error_mgr errors{};
  info.err = jpeg_std_error(&errors);
  jpeg_create_decompress(&info);
  jpeg_mem_src(&info, reinterpret_cast<const unsigned char*>(file.data()), file.size());
  jpeg_read_header(&info, TRUE);
  draft.reset({static_cast<int>(info.image_width), static_cast<int>(info.image_height)}, 3);
  crop(draft, draws);
  Region whole_crop{.output = Rect::covering(draft.stages().front().op.output_shape({}).size)};
  const Rect rect = draft.stages().front().op.input_needed(whole_crop);

  jpeg_start_decompress(&info);
  JDIMENSION left = rect.left;
  JDIMENSION width = rect.width;
  jpeg_crop_scanline(&info, &left, &width);
  if (rect.top > 0) jpeg_skip_scanlines(&info, rect.top);
  const int channels = info.output_components;
  const ImageView out = interleaved_image(memory, {static_cast<int>(width), rect.height}, channels, channels);
  for (int y = 0; y < rect.height; ++y) {
    JSAMPROW row = out.row(y);
    jpeg_read_scanlines(&info, &row, 1);
  }
  jpeg_destroy_decompress(&info);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const int passes = std::stoi(argv[1]);
  std::vector<std::string> files;
  for (int at = 2; at < argc; ++at) files.push_back(try_read_file(argv[at], std::size_t{1} << 30).value());
  const Step crop = recipes::random_resized_crop(Origin::kV1, {224, 224}, {0.08, 1}, {3.0 / 4, 4.0 / 3},
                                                 {Filter::kBilinear}, Arithmetic::kPillow);
  KeyedDraws draws(std::time(nullptr));
  Draft draft;
  Scratch memory;
  const std::clock_t start = std::clock();
  for (int pass = 0; pass < passes; ++pass) {
    for (const std::string& file : files) decode_crop(file, crop, draws, draft, memory);
  }
  std::printf("%g\n", static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / passes / files.size());
}
