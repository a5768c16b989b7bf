#include "stoker/kernels/convert.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "stoker/kernels/convert.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Looks up the whole vectors of a row of adjacent pixels, and returns how many pixels that was.
template <bool kMirrored>
int look_up_vectors(const std::uint8_t* in, int width, const std::uint32_t* table, std::uint32_t* out) {
  const hn::ScalableTag<std::uint32_t> d;
  const hn::RebindToSigned<decltype(d)> indices;
  const hn::Rebind<std::uint8_t, decltype(d)> bytes;
  const int lanes = static_cast<int>(hn::Lanes(d));
  int x = 0;
  for (; x + lanes <= width; x += lanes) {
    auto pixels = hn::PromoteTo(indices, hn::LoadU(bytes, kMirrored ? in - x - (lanes - 1) : in + x));
    if constexpr (kMirrored) pixels = hn::Reverse(indices, pixels);
    hn::StoreU(hn::GatherIndex(d, table, pixels), d, out + x);
  }
  return x;
}

template <typename Element>
void look_up(const ImageView& in, const void* tables, const TensorView& out) {
  const std::ptrdiff_t in_stride = in.pixel_stride;
  const std::ptrdiff_t out_stride = out.pixel_stride;
  const int width = in.width;
  for (int c = 0; c < in.channels; ++c) {
    const Element* table = static_cast<const Element*>(tables) + 256 * c;
    for (int y = 0; y < in.height; ++y) {
      const std::uint8_t* source = in.row(y, c);
      auto* target = reinterpret_cast<Element*>(out.at(0, y, c));
      int x = 0;
      if constexpr (sizeof(Element) == 4) {
        if (out_stride == 1 && in_stride == 1) x = look_up_vectors<false>(source, width, table, target);
        if (out_stride == 1 && in_stride == -1) x = look_up_vectors<true>(source, width, table, target);
      }
      HWY_UNROLL(4)
      for (; x < width; ++x) target[x * out_stride] = table[source[x * in_stride]];
    }
  }
}

void convert_image(const ImageView& in, const void* table, const TensorView& out) {
  if (out.element_bytes == 1) look_up<std::uint8_t>(in, table, out);
  if (out.element_bytes == 2) look_up<std::uint16_t>(in, table, out);
  if (out.element_bytes == 4) look_up<std::uint32_t>(in, table, out);
  if (out.element_bytes == 8) look_up<std::uint64_t>(in, table, out);
}

}  // namespace
}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::kernels {

HWY_EXPORT(convert_image);

void convert(const ImageView& in, const void* table, const TensorView& out) {
  HWY_DYNAMIC_DISPATCH(convert_image)(in, table, out);
}

}  // namespace stoker::kernels
#endif
