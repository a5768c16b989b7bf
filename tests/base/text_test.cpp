#include "stoker/base/text.h"

#include <gmock/gmock.h>

namespace stoker {
namespace {

using testing::ElementsAre;

TEST(Printable, DisarmsEscapeSequencesAndInvalidBytes) {
  EXPECT_EQ(printable("a\x1b[2Jb\x07"), "a?[2Jb?");
  EXPECT_EQ(printable("\xc2\x9b"
                      "31m"),
            "?31m");
  EXPECT_EQ(printable("one\ntwo\tthree"), "one two three");
  EXPECT_EQ(printable("\xff\xc0\x80\xed\xa0\x80"), "??????");
  EXPECT_EQ(printable("cut \xe8\xae"), "cut ??");
  EXPECT_EQ(printable("训练.py"), "训练.py");
}

TEST(Width, CountsColumnsNotBytes) {
  EXPECT_EQ(display_width("训练.py"), 7);
  EXPECT_EQ(display_width("e\u0301\U0001F525"), 3);
  EXPECT_EQ(fit_width("训练脚本", 6), "训练… ");
  EXPECT_EQ(fit_width("训练", 4), "训练");
  EXPECT_EQ(fit_width("ab", 4), "ab  ");
  EXPECT_EQ(truncate_width("abcdef", 5, "..."), "ab...");
  EXPECT_EQ(truncate_width("abcdef", 0), "");
}

TEST(WrapText, BreaksAtSpacesOrWhereItMust) {
  EXPECT_THAT(wrap_text("one two three", 7), ElementsAre("one two", "three"));
  EXPECT_THAT(wrap_text("数据加载太慢", 5), ElementsAre("数据", "加载", "太慢"));
}

TEST(Bytes, AreFormattedInBinaryUnits) {
  EXPECT_EQ(format_bytes(512), "512 B");
  EXPECT_EQ(format_bytes(1536), "1.5 KiB");
  EXPECT_EQ(format_bytes(640ULL << 20), "640 MiB");
  EXPECT_EQ(format_bytes((1ULL << 30) - 1), "1.0 GiB");
  EXPECT_EQ(format_bytes(~0ULL), "16.0 EiB");
}

TEST(Bytes, AreParsedWithEitherKindOfUnit) {
  EXPECT_EQ(parse_bytes("8GiB"), 8ULL << 30);
  EXPECT_EQ(parse_bytes("1.5 g"), 3ULL << 29);
  EXPECT_EQ(parse_bytes("8GB"), 8'000'000'000U);
  EXPECT_EQ(parse_bytes("100"), 100U);
  for (const char* bad : {"", "G", "-1G", "8 cards", "nan", "inf", "99999999999T"})
    EXPECT_FALSE(parse_bytes(bad)) << bad;
}

}  // namespace
}  // namespace stoker
