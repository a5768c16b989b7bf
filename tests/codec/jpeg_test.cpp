#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "stoker/codec/decoder.h"
#include "support/pictures.h"

namespace stoker::codec {
namespace {

int any_of(int low, int high) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high + 1)); }

Bytes bytes_of(const std::string& file) { return {reinterpret_cast<const std::uint8_t*>(file.data()), file.size()}; }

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
    RC_ASSERT(decoder.open(bytes_of(file)) == size);
    RC_ASSERT(test::pixels_of(decoder.decode(region, memory).value()) == test::pixels_of(whole.cropped(region)));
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
