#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "stoker/loader/codec/decoder.h"
#include "stoker/loader/kernels/jpeg_stages.h"
#include "stoker/loader/kernels/simd_targets.h"
#include "support/pictures.h"

namespace stoker::codec {
namespace {

int any_of(int low, int high) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high + 1)); }

using test::bytes_of;

RC_GTEST_PROP(Jpeg, ARegionIsTheSameAsInTheWholeImage, (bool progressive, bool optimised)) {
  const Size size{any_of(1, 100), any_of(1, 100)};
  const Size sampling = *rc::gen::element(Size{1, 1}, Size{2, 1}, Size{2, 2}, Size{1, 2}, Size{4, 1});
  const test::JpegOptions options{any_of(1, 100), sampling, progressive, optimised, *rc::gen::element(0, 0, 1, 5)};
  const std::string file = test::noisy_jpeg(size, any_of(0, 1000), options, *rc::gen::element(3, 3, 3, 1));
  Scratch whole_memory;
  Scratch memory;
  const ImageView whole = test::decode_whole_jpeg(file, whole_memory);
  Decoder decoder;
  for (int crop = 0; crop < 20; ++crop) {
    Rect region{any_of(0, size.width - 1), any_of(0, size.height - 1)};
    region.width = any_of(1, size.width - region.left);
    region.height = any_of(1, size.height - region.top);
    const std::vector<std::uint8_t> expected = test::pixels_of(whole.cropped(region));
    kernels::for_each_simd_target([&](const std::string& target) {
      RC_ASSERT(decoder.open(bytes_of(file)) == size);
      const ImageView decoded = decoder.decode(region, memory).value();
      if (test::pixels_of(decoded) != expected) RC_FAIL("wrong pixels on " + target);
      // Only BaselineDecoder gives planar colour, which shows that it did not hand the file on.
      const bool common = !progressive && sampling.width <= 2 && sampling.height <= sampling.width && size.width > 4;
      if (common && kernels::has_jpeg_stages()) RC_ASSERT(decoded.pixel_stride == 1);
    });
  }
}

RC_GTEST_PROP(Jpeg, ADamagedFileIsDeclinedOrDecodedAsLibjpegDoes, (bool optimised)) {
  const Size size{any_of(5, 60), any_of(1, 60)};
  const Size sampling = *rc::gen::element(Size{1, 1}, Size{2, 1}, Size{2, 2});
  const std::string whole = test::noisy_jpeg(size, 1, {any_of(1, 100), sampling, false, optimised, any_of(0, 3)});
  const int tables = static_cast<int>(whole.find("\xFF\xC4"));
  Decoder decoder;
  Scratch memory;
  Scratch whole_memory;
  for (int attempt = 0; attempt < 20; ++attempt) {
    std::string file = whole;
    file[any_of(tables, static_cast<int>(file.size()) - 1)] = static_cast<char>(any_of(0, 255));
    const Rect region{any_of(0, size.width - 1), any_of(0, size.height - 1), 1, 1};
    const auto decoded = decoder.open(bytes_of(file)) == size ? decoder.decode(region, memory) : std::nullopt;
    if (!decoded) continue;
    RC_ASSERT(test::pixels_of(*decoded) ==
              test::pixels_of(test::decode_whole_jpeg(file, whole_memory).cropped(region)));
  }
}

TEST(Jpeg, AFileCutAnywhereIsDeclined) {
  const std::string file = test::noisy_jpeg({24, 24}, 1);
  Decoder decoder;
  for (std::size_t length = 0; length < file.size(); ++length) {
    EXPECT_EQ(decoder.open(bytes_of(file).first(length)), std::nullopt) << length;
  }
  EXPECT_EQ(decoder.open(bytes_of(file + "trailing bytes")), (Size{24, 24}));
}

TEST(Jpeg, DamageIsDeclinedAndTheNextFileIsUnaffected) {
  const std::string file = test::noisy_jpeg({64, 64}, 1);
  const std::string closed_early = file.substr(0, file.size() / 2) + "\x01\xFF\xD9";
  Decoder decoder;
  Scratch memory;
  Scratch whole_memory;
  ASSERT_TRUE(decoder.open(bytes_of(closed_early)));
  EXPECT_FALSE(decoder.decode({0, 0, 64, 64}, memory));
  ASSERT_TRUE(decoder.open(bytes_of(file)));
  EXPECT_EQ(test::pixels_of(decoder.decode({0, 0, 64, 64}, memory).value()),
            test::pixels_of(test::decode_whole_jpeg(file, whole_memory)));
}

}  // namespace
}  // namespace stoker::codec
