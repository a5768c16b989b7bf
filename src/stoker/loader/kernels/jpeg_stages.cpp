#include "stoker/loader/kernels/jpeg_stages.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "stoker/loader/kernels/jpeg_stages.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "stoker/loader/kernels/highway_pairs.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {
namespace {

bool has_vectors() { return HWY_TARGET != HWY_SCALAR; }

#if HWY_TARGET == HWY_SCALAR

bool transform_blocks(std::int16_t*, int, const std::int16_t*, std::uint8_t*, std::ptrdiff_t) { return false; }
void upsample_row(const std::uint8_t*, const std::uint8_t*, int, std::uint8_t*) {}
void convert_row(const std::uint8_t*, const std::uint8_t*, const std::uint8_t*, const ImageView&, int) {}

#else

constexpr hn::Rebind<std::uint8_t, hn::ScalableTag<std::int16_t> > kHalfU8;
constexpr int kLanes = hn::MaxLanes(kI16);

// A block of 8-bit pixels has no coefficient over 1024; quantising adds at most half a step.
constexpr std::int16_t kLargestCoefficient = 2047;
// Between the passes such a block stays near 4096. Past this, sums of two overflow, in ours or in libjpeg's vectors.
constexpr std::int16_t kLargestHalfway = 16383;

HWY_INLINE I16 load_widened(const std::uint8_t* pixels) { return hn::PromoteTo(kI16, hn::LoadU(kHalfU8, pixels)); }
HWY_INLINE void store_clamped(I16 values, std::uint8_t* pixels) {
  hn::StoreU(hn::DemoteTo(kHalfU8, values), kHalfU8, pixels);
}

// A vector of 16-bit lanes, widened.
struct Wide {
  I32 lower;
  I32 upper;
};

HWY_INLINE Wide add(Wide a, Wide b) { return {hn::Add(a.lower, b.lower), hn::Add(a.upper, b.upper)}; }
HWY_INLINE Wide subtract(Wide a, Wide b) { return {hn::Sub(a.lower, b.lower), hn::Sub(a.upper, b.upper)}; }

// a * kA + b * kB
template <int kA, int kB>
HWY_INLINE Wide combine(I16 a, I16 b) {
  const I16 factors = hn::BitCast(kI16, hn::Set(kI32, kB * 65536 + (kA & 0xFFFF)));
  return {multiply_pairs(hn::InterleaveLower(kI16, a, b), factors),
          multiply_pairs(hn::InterleaveUpper(kI16, a, b), factors)};
}

template <int kBits>
HWY_INLINE Wide half_of_last_place() {
  return {hn::Set(kI32, 1 << (kBits - 1)), hn::Set(kI32, 1 << (kBits - 1))};
}

template <int kBits>
HWY_INLINE I16 narrow(Wide value) {
  return hn::ReorderDemote2To(kI16, hn::ShiftRight<kBits>(value.lower), hn::ShiftRight<kBits>(value.upper));
}

// Loeffler, Ligtenberg and Moschytz's eight-point transform across the eight vectors, with 13-bit constants. Each
// rotation is multiplied out into two products a term, which gives the same integers.
template <int kDroppedBits>
HWY_INLINE void transform_across(I16 (&v)[8]) {
  const Wide rounding = half_of_last_place<kDroppedBits>();
  const Wide sum = add(combine<8192, 8192>(v[0], v[4]), rounding);
  const Wide difference = add(combine<8192, -8192>(v[0], v[4]), rounding);
  const Wide outer = combine<10703, 4433>(v[2], v[6]);
  const Wide inner = combine<4433, -10704>(v[2], v[6]);
  const Wide even[4] = {add(sum, outer), add(difference, inner), subtract(difference, inner), subtract(sum, outer)};

  const I16 three_seven = hn::Add(v[3], v[7]);
  const I16 one_five = hn::Add(v[1], v[5]);
  const Wide shared_a = combine<-6436, 9633>(three_seven, one_five);
  const Wide shared_b = combine<9633, 6437>(three_seven, one_five);
  const Wide odd[4] = {
      add(combine<-7373, 4926>(v[7], v[1]), shared_b), add(combine<-20995, 4177>(v[5], v[3]), shared_a),
      add(combine<-4176, -20995>(v[5], v[3]), shared_b), add(combine<-4927, -7373>(v[7], v[1]), shared_a)};
  HWY_UNROLL(4)
  for (int at = 0; at < 4; ++at) {
    v[at] = narrow<kDroppedBits>(add(even[at], odd[at]));
    v[7 - at] = narrow<kDroppedBits>(subtract(even[at], odd[at]));
  }
}

// Each 16-byte part of the vectors is a block of its own.
HWY_INLINE void transpose(I16 (&v)[8]) {
  HWY_UNROLL(3)
  for (int round = 0; round < 3; ++round) {
    I16 mixed[8];
    HWY_UNROLL(4)
    for (int row = 0; row < 4; ++row) {
      mixed[2 * row] = hn::InterleaveLower(kI16, v[row], v[row + 4]);
      mixed[2 * row + 1] = hn::InterleaveUpper(kI16, v[row], v[row + 4]);
    }
    HWY_UNROLL(8)
    for (int row = 0; row < 8; ++row) v[row] = mixed[row];
  }
}

struct Extremes {
  I16 highest;
  I16 lowest;
};

HWY_INLINE void widen(Extremes& seen, I16 values) {
  seen = {hn::Max(seen.highest, values), hn::Min(seen.lowest, values)};
}

HWY_INLINE bool within(const Extremes& seen, std::int16_t largest) {
  const I16 limit = hn::Set(kI16, largest);
  return hn::AllFalse(kI16, hn::Or(hn::Gt(seen.highest, limit), hn::Lt(seen.lowest, hn::Neg(limit))));
}

bool transform_blocks(std::int16_t* coefficients, int blocks, const std::int16_t* quantisers, std::uint8_t* out,
                      std::ptrdiff_t row_stride) {
  Extremes given{hn::Zero(kI16), hn::Zero(kI16)};
  Extremes halfway = given;
  for (int x = 0; x < 8 * blocks; x += kLanes) {
    std::int16_t* first = coefficients + block_offset(x / 8);
    I16 rows[8];
    HWY_UNROLL(8)
    for (int y = 0; y < 8; ++y) {
      rows[y] = hn::Mul(hn::LoadU(kI16, first + y * kGroupWidth), hn::LoadDup128(kI16, quantisers + 8 * y));
      hn::StoreU(hn::Zero(kI16), kI16, first + y * kGroupWidth);
      widen(given, rows[y]);
    }
    transform_across<11>(rows);
    HWY_UNROLL(8)
    for (const I16& row : rows) widen(halfway, row);
    transpose(rows);
    transform_across<18>(rows);
    transpose(rows);
    HWY_UNROLL(8)
    for (int y = 0; y < 8; ++y) store_clamped(hn::Add(rows[y], hn::Set(kI16, 128)), out + y * row_stride + x);
  }
  return within(given, kLargestCoefficient) && within(halfway, kLargestHalfway);
}

HWY_INLINE I16 three_to_one(I16 near, I16 far) { return hn::Add(hn::Add(near, near), hn::Add(near, far)); }

// Weights of 3 and 1 along each doubled axis. The rounding alternates between columns, so that it has no bias.
void upsample_row(const std::uint8_t* near, const std::uint8_t* far, int count, std::uint8_t* out) {
  const bool tall = far != nullptr;
  const I16 left_rounding = hn::Set(kI16, tall ? 8 : 4);
  const I16 right_rounding = hn::Set(kI16, tall ? 7 : 8);
  if (!tall) far = near;
  const auto column = [&](int x) HWY_ATTR { return three_to_one(load_widened(near + x), load_widened(far + x)); };
  for (int x = 0; x < count; x += kLanes) {
    const I16 left = hn::ShiftRight<4>(hn::Add(three_to_one(column(x), column(x - 1)), left_rounding));
    const I16 right = hn::ShiftRight<4>(hn::Add(three_to_one(column(x), column(x + 1)), right_rounding));
    hn::StoreU(hn::BitCast(kU8, hn::Or(left, hn::ShiftLeft<8>(right))), kU8, out + 2 * x);
  }
}

// The factors have 16 fractional bits. Their whole parts are added apart, so that the rest fits int16.
void convert_row(const std::uint8_t* luma, const std::uint8_t* blue, const std::uint8_t* red, const ImageView& out,
                 int y) {
  const auto scaled = [](I16 chroma, std::int16_t fraction) HWY_ATTR {
    return hn::ShiftRight<1>(hn::Add(hn::MulHigh(hn::Add(chroma, chroma), hn::Set(kI16, fraction)), hn::Set(kI16, 1)));
  };
  std::uint8_t* const rows[3] = {out.row(y, 0), out.row(y, 1), out.row(y, 2)};
  const int width = out.width;
  for (int x = 0; x < width; x += kLanes) {
    const I16 level = load_widened(luma + x);
    const I16 cb = hn::Sub(load_widened(blue + x), hn::Set(kI16, 128));
    const I16 cr = hn::Sub(load_widened(red + x), hn::Set(kI16, 128));
    const I16 green = narrow<16>(add(combine<-22554, 18734>(cb, cr), half_of_last_place<16>()));
    store_clamped(hn::Add(hn::Add(level, cr), scaled(cr, 26345)), rows[0] + x);
    store_clamped(hn::Add(hn::Sub(level, cr), green), rows[1] + x);
    store_clamped(hn::Add(hn::Add(level, hn::Add(cb, cb)), scaled(cb, -14942)), rows[2] + x);
  }
}

#endif

}  // namespace
}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::kernels {

HWY_EXPORT(has_vectors);
HWY_EXPORT(transform_blocks);
HWY_EXPORT(upsample_row);
HWY_EXPORT(convert_row);

bool has_jpeg_stages() { return HWY_DYNAMIC_DISPATCH(has_vectors)(); }

bool inverse_dct(std::int16_t* coefficients, int blocks, const std::int16_t* quantisers, std::uint8_t* out,
                 std::ptrdiff_t row_stride) {
  return HWY_DYNAMIC_DISPATCH(transform_blocks)(coefficients, blocks, quantisers, out, row_stride);
}

void upsample_chroma(const std::uint8_t* near, const std::uint8_t* far, int count, std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(upsample_row)(near, far, count, out);
}

void ycbcr_to_rgb(const std::uint8_t* luma, const std::uint8_t* blue, const std::uint8_t* red, const ImageView& out,
                  int y) {
  HWY_DYNAMIC_DISPATCH(convert_row)(luma, blue, red, out, y);
}

}  // namespace stoker::kernels
#endif
