// Every instruction set that runs here, against plain scalar arithmetic.

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>

#include "stoker/loader/kernels/aten/convert.h"
#include "stoker/loader/kernels/aten/convolve.h"
#include "stoker/loader/kernels/copy.h"
#include "stoker/loader/kernels/pillow/colour.h"
#include "stoker/loader/kernels/pillow/resample.h"
#include "stoker/loader/kernels/simd_targets.h"
#include "stoker/loader/kernels/stream.h"
#include "support/pictures.h"

namespace stoker::kernels {
namespace {

using test::pixels_of;

int any_of(int low, int high) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high + 1)); }

ImageView any_image(Scratch& memory, bool planar) {
  const Size size{any_of(1, 90), any_of(1, 70)};
  const ImageView image = planar ? planar_image(memory, size, 3) : interleaved_image(memory, size, 3, any_of(3, 4));
  test::fill_with_noise(image, any_of(0, 1000));
  return image;
}

void expect_on_every_target(Size size, int channels, const std::function<int(int x, int y, int c)>& reference,
                            const std::function<ImageView()>& kernel) {
  std::vector<std::uint8_t> expected;
  for (int c = 0; c < channels; ++c) {
    for (int y = 0; y < size.height; ++y) {
      for (int x = 0; x < size.width; ++x) expected.push_back(std::clamp(reference(x, y, c), 0, 255));
    }
  }
  for_each_simd_target([&](const std::string& target) {
    if (pixels_of(kernel()) != expected) RC_FAIL("wrong pixels on " + target);
  });
}

int weigh(const Taps& taps, int output, int inputs, const std::function<int(int)>& input) {
  const Taps::Window& window = taps.windows[output];
  std::int64_t sum = 1 << (taps.shift - 1);
  for (int tap = 0; tap < 2 * window.pair_count && window.first_input + tap < inputs; ++tap) {
    const Taps::Pair& pair = taps.pairs[window.first_pair + tap / 2];
    sum += std::int64_t{pair.high[tap % 2] * 256 + pair.low[tap % 2]} * input(window.first_input + tap);
  }
  return static_cast<int>(sum >> taps.shift);
}

Taps any_taps(int from, int to) {
  Taps taps;
  compute_taps({from, to, 0, to}, *rc::gen::element(Filter::kBilinear, Filter::kBicubic, Filter::kLanczos),
               *rc::gen::element(Arithmetic::kPillow, Arithmetic::kAten), taps);
  return taps;
}

TEST(Simd, TheBestTargetIsChosen) {
  std::vector<std::string> targets;
  for_each_simd_target([&](const std::string& target) {
    EXPECT_EQ(simd_target(), target);
    targets.push_back(target);
  });
  EXPECT_EQ(simd_target(), targets.front());
}

RC_GTEST_PROP(Simd, Resampling, (bool planar)) {
  Scratch source;
  Scratch memory;
  Scratch strips;
  const ImageView in = any_image(source, planar);
  const int length = any_of(1, 80);
  const Taps across = any_taps(in.width, length);
  expect_on_every_target(
      {length, in.height}, 3,
      [&](int x, int y, int c) { return weigh(across, x, in.width, [&](int at) { return in.at(at, y, c); }); },
      [&] { return resample_horizontally(in, across, memory, strips); });
  const Taps down = any_taps(in.height, length);
  expect_on_every_target(
      {in.width, length}, 3,
      [&](int x, int y, int c) { return weigh(down, y, in.height, [&](int at) { return in.at(x, at, c); }); },
      [&] { return resample_vertically(in, down, memory); });
}

RC_GTEST_PROP(Simd, AConvolutionIsTheSumRowByRow, ()) {
  Scratch source;
  Scratch memory;
  Scratch rows;
  const ImageView in = any_image(source, true);
  const auto any_weights = [](int most) {
    std::vector<float> weights(any_of(1, std::min(most, 5)));
    for (float& weight : weights) weight = static_cast<float>(any_of(1, 3));
    const float sum = std::accumulate(weights.begin(), weights.end(), 0.0F);
    for (float& weight : weights) weight /= sum;
    return weights;
  };
  const std::vector<float> across = any_weights(in.width);
  const std::vector<float> down = any_weights(in.height);
  const Size taps{static_cast<int>(across.size()), static_cast<int>(down.size())};
  const auto reference = [&](int x, int y, int c) {
    float sum = 0;
    for (int row = 0; row < taps.height; ++row) {
      for (int column = 0; column < taps.width; ++column) {
        sum = std::fma(static_cast<float>(in.at(x + column, y + row, c)), down[row] * across[column], sum);
      }
    }
    return static_cast<int>(std::nearbyint(sum));
  };
  expect_on_every_target({in.width + 1 - taps.width, in.height + 1 - taps.height}, 3, reference,
                         [&] { return convolve(in, across, down, memory, rows); });
}

RC_GTEST_PROP(Simd, WordsAreCopiedIntoTheirPlaceAndNoFurther, (bool planar)) {
  const int width = any_of(1, 70);
  const int height = any_of(1, 5);
  const int stride = width + any_of(0, 20);
  std::vector<std::uint32_t> in(3 * width * height);
  std::iota(in.begin(), in.end(), 1);
  std::vector<std::uint32_t> expected(3 * stride * height);
  for (int at = 0; at < 3 * width * height; ++at) {
    expected[at / width * stride + at % width] = in[planar ? at : at % (width * height) * 3 + at / (width * height)];
  }
  const auto bytes = [](std::vector<std::uint32_t>& words) { return reinterpret_cast<std::uint8_t*>(words.data()); };
  const ImageView from = planar ? ImageView{bytes(in), width, height, 3, 4, 4 * width, 4 * width * height}
                                : ImageView{bytes(in), width, height, 3, 12, 12 * width, 4};
  for_each_simd_target([&](const std::string& target) {
    std::vector<std::uint32_t> out(expected.size());
    copy_words_past_cache(from, {bytes(out), width, height, 3, 4, 4 * stride, 4 * stride * height});
    if (out != expected) RC_FAIL("wrong words on " + target);
  });
}

RC_GTEST_PROP(Simd, CopyingAndConverting, (bool planar, bool mirrored)) {
  Scratch source;
  Scratch memory;
  const ImageView image = any_image(source, planar);
  const ImageView in = mirrored ? image.mirrored() : image;
  expect_on_every_target(
      in.size(), 3, [&](int x, int y, int c) { return in.at(x, y, c); }, [&] { return copy_planar(in, memory); });

  std::vector<float> table(3 * 256);
  std::iota(table.begin(), table.end(), 0.5F);
  std::vector<float> expected;
  for (const std::uint8_t level : pixels_of(in))
    expected.push_back(table[expected.size() / in.size().pixels() * 256 + level]);
  for_each_simd_target([&](const std::string& target) {
    std::vector<float> out(expected.size());
    convert(in, table.data(), {reinterpret_cast<std::uint8_t*>(out.data()), 4, 1, in.width, in.size().pixels()});
    if (out != expected) RC_FAIL("wrong values on " + target);
  });
}

RC_GTEST_PROP(Simd, AFormulaGivesTheTablesBits, (bool divides, bool mirrored, bool bypasses_cache)) {
  const float mean = static_cast<float>(any_of(0, 1000)) / 1000;
  const float deviation = static_cast<float>(any_of(100, 1000)) / 1000;
  std::vector<float> table(256);
  for (float level = 0; float& value : table)
    value = ((divides ? level++ / 255 : level++ * (1.0F / 255)) - mean) / deviation;
  const std::span bytes(reinterpret_cast<const std::uint8_t*>(table.data()), 256 * sizeof(float));
  const std::vector<Formula> formulas = fit_formulas(bytes);
  RC_ASSERT(formulas.size() == 1U);

  Scratch source;
  Scratch memory;
  const ImageView image = planar_image(source, {*rc::gen::element(256, 259), 2}, 1);
  for (int x = 0; x < 2 * image.width; ++x) image.at(x / 2, x % 2, 0) = x / 2;
  const ImageView in = mirrored ? image.mirrored() : image;
  std::vector<float> expected;
  for (const std::uint8_t level : pixels_of(in)) expected.push_back(table[level]);
  for_each_simd_target([&](const std::string& target) {
    auto* out = static_cast<std::uint8_t*>(std::memset(memory.reserve(4 * expected.size()), 1, 4 * expected.size()));
    convert(in, table.data(), {out, 4, 1, in.width, in.size().pixels(), bypasses_cache}, formulas);
    if (std::memcmp(out, expected.data(), 4 * expected.size()) != 0) RC_FAIL("wrong values on " + target);
  });
  table[any_of(1, 254)] += 1e-6F;
  RC_ASSERT(fit_formulas(bytes).empty());
}

RC_GTEST_PROP(Simd, BlendingLumaAndSmoothing, ()) {
  Scratch source;
  Scratch memory;
  const ImageView in = any_image(source, true);
  const ImageView base = in.upside_down();
  const float factor = static_cast<float>(any_of(0, 3000)) / 1000;
  expect_on_every_target(
      in.size(), 3,
      [&](int x, int y, int c) {
        return static_cast<int>(base.at(x, y, c) + factor * (in.at(x, y, c) - base.at(x, y, c)));
      },
      [&] { return blend(base, in, factor, memory); });
  expect_on_every_target(
      in.size(), 1,
      [&](int x, int y, int) {
        return (19595 * in.at(x, y, 0) + 38470 * in.at(x, y, 1) + 7471 * in.at(x, y, 2) + 32768) >> 16;
      },
      [&] { return luma(in, memory); });
  expect_on_every_target(
      in.size(), 3,
      [&](int x, int y, int c) -> int {
        if (x == 0 || y == 0 || x == in.width - 1 || y == in.height - 1) return in.at(x, y, c);
        int sum = 4 * in.at(x, y, c) + 6;
        for (int near = 0; near < 9; ++near) sum += in.at(x + near % 3 - 1, y + near / 3 - 1, c);
        return sum / 13;
      },
      [&] { return smooth(in, memory); });
}

std::array<int, 3> with_hue_shifted(int red, int green, int blue, int shift) {
  const int top = std::max({red, green, blue});
  const auto chroma = static_cast<float>(top - std::min({red, green, blue}));
  if (chroma == 0) return {top, top, top};
  const auto depth = [&](int channel) -> double { return static_cast<float>(top - channel) / chroma; };
  const auto sixths = static_cast<float>(red == top     ? depth(blue) - depth(green)
                                         : green == top ? 2 + depth(red) - depth(blue)
                                                        : 4 + depth(green) - depth(red));
  const int hue = (static_cast<int>(static_cast<float>(std::fmod(sixths / 6.0 + 1, 1)) * 255.0) + shift) % 256;
  const auto saturation = static_cast<float>(static_cast<int>(chroma / static_cast<float>(top) * 255.0) / 255.0);
  const int sector = hue * 6 / 255;
  const auto within = static_cast<float>(hue * 6.0 / 255 - sector);
  const auto dimmed = [&](double share) { return static_cast<int>(std::lround(top * (1 - share))); };
  const int falling = dimmed(saturation * within);
  const int rising = dimmed(saturation * (1.0 - within));
  const std::array levels{top, falling, dimmed(saturation), dimmed(saturation), rising, top};
  return {levels[sector % 6], levels[(sector + 4) % 6], levels[(sector + 2) % 6]};
}

RC_GTEST_PROP(Simd, Hue, (std::uint8_t shift)) {
  Scratch source;
  Scratch memory;
  const ImageView in = any_image(source, true);
  expect_on_every_target(
      in.size(), 3,
      [&](int x, int y, int c) { return with_hue_shifted(in.at(x, y, 0), in.at(x, y, 1), in.at(x, y, 2), shift)[c]; },
      [&] { return shift_hue(in, shift, memory); });
}

}  // namespace
}  // namespace stoker::kernels
