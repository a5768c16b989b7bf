#include "stoker/loader/codec/shrink_png.h"

#include <png.h>

#include <array>
#include <cstring>
#include <vector>

namespace stoker::codec {
namespace {

// libpng reports failure by a long jump, so the functions that call it hold nothing with a destructor.
class PngShrinker {
 public:
  explicit PngShrinker(Bytes file)
      : unread_(file),
        reader_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, give_up, ignore)),
        writer_(png_create_write_struct(PNG_LIBPNG_VER_STRING, this, give_up, ignore)),
        info_(png_create_info_struct(reader_)) {}
  PngShrinker(const PngShrinker&) = delete;
  PngShrinker& operator=(const PngShrinker&) = delete;
  ~PngShrinker() {
    png_destroy_read_struct(&reader_, &info_, nullptr);
    png_destroy_write_struct(&writer_, nullptr);
  }

  // With a byte for each value, or two for 16 bits.
  bool read() {
    if (info_ == nullptr || writer_ == nullptr) return false;
    if (setjmp(png_jmpbuf(reader_)) != 0) return false;
    png_set_read_fn(reader_, this, take);
    png_read_info(reader_, info_);
    depth_ = png_get_bit_depth(reader_, info_);
    png_set_packing(reader_);
    const int passes = png_set_interlace_handling(reader_);
    png_read_update_info(reader_, info_);
    width_ = png_get_image_width(reader_, info_);
    height_ = png_get_image_height(reader_, info_);
    pixel_bytes_ = png_get_rowbytes(reader_, info_) / width_;
    pixels_.resize(width_ * height_ * pixel_bytes_);
    for (int pass = 0; pass < passes; ++pass) {
      for (std::size_t y = 0; y < height_; ++y) png_read_row(reader_, pixel(0, y), nullptr);
    }
    png_read_end(reader_, info_);
    return true;
  }

  bool write(Size size, bool is_mask) {
    const auto width = static_cast<std::size_t>(size.width);
    const auto height = static_cast<std::size_t>(size.height);
    row_.resize(width * pixel_bytes_);
    if (setjmp(png_jmpbuf(writer_)) != 0) return false;
    const int type = png_get_color_type(reader_, info_);
    const bool averages = !is_mask && depth_ == 8 && (type & PNG_COLOR_MASK_ALPHA) != 0;
    png_set_write_fn(writer_, this, give, [](png_structp) {});
    png_set_IHDR(writer_, info_, width, height, depth_, type, PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    png_write_info(writer_, info_);
    png_set_packing(writer_);
    for (std::size_t y = 0; y < height; ++y) {
      for (std::size_t x = 0; x < width; ++x) {
        std::uint8_t* out = &row_[x * pixel_bytes_];
        if (averages) {
          average(x * width_ / width, (x + 1) * width_ / width, y * height_ / height, (y + 1) * height_ / height, out);
        } else {
          std::memcpy(out, pixel((2 * x + 1) * width_ / (2 * width), (2 * y + 1) * height_ / (2 * height)),
                      pixel_bytes_);
        }
      }
      png_write_row(writer_, row_.data());
    }
    png_write_end(writer_, nullptr);
    return true;
  }

  std::string& written() { return written_; }

 private:
  static PngShrinker& owner(png_structp png) { return *static_cast<PngShrinker*>(png_get_error_ptr(png)); }
  static void give_up(png_structp png, png_const_charp /*message*/) { png_longjmp(png, 1); }
  static void ignore(png_structp /*png*/, png_const_charp /*message*/) {}

  static void take(png_structp png, png_bytep into, std::size_t count) {
    Bytes& unread = owner(png).unread_;
    if (count > unread.size()) png_error(png, "cut short");
    std::memcpy(into, unread.data(), count);
    unread = unread.subspan(count);
  }

  static void give(png_structp png, png_bytep bytes, std::size_t count) {
    owner(png).written_.append(reinterpret_cast<const char*>(bytes), count);
  }

  std::uint8_t* pixel(std::size_t x, std::size_t y) { return &pixels_[(y * width_ + x) * pixel_bytes_]; }

  // Colours count by their opacity, so that those of unseen pixels do not bleed in.
  void average(std::size_t left, std::size_t right, std::size_t top, std::size_t bottom, std::uint8_t* out) {
    const std::size_t alpha = pixel_bytes_ - 1;
    std::array<std::uint64_t, 4> sums{};
    std::uint64_t opacity = 0;
    std::uint64_t weights = 0;
    for (std::size_t y = top; y < bottom; ++y) {
      for (std::size_t x = left; x < right; ++x) {
        const std::uint8_t* values = pixel(x, y);
        const std::uint64_t weight = 256 * std::uint64_t{values[alpha]} + 1;
        for (std::size_t channel = 0; channel < alpha; ++channel) sums[channel] += weight * values[channel];
        opacity += values[alpha];
        weights += weight;
      }
    }
    if (weights == 0) return;
    for (std::size_t channel = 0; channel < alpha; ++channel) out[channel] = (sums[channel] + weights / 2) / weights;
    const std::uint64_t count = (right - left) * (bottom - top);
    out[alpha] = (opacity + count / 2) / count;
  }

  Bytes unread_;
  png_structp reader_;
  png_structp writer_;
  png_infop info_;
  int depth_ = 0;
  std::size_t width_ = 0;
  std::size_t height_ = 0;
  std::size_t pixel_bytes_ = 0;
  std::vector<std::uint8_t> pixels_;
  std::vector<std::uint8_t> row_;
  std::string written_;
};

}  // namespace

std::optional<std::string> shrink_png(Bytes file, Size size, bool is_mask) {
  PngShrinker shrinker(file);
  return shrinker.read() && shrinker.write(size, is_mask) ? std::optional(std::move(shrinker.written())) : std::nullopt;
}

}  // namespace stoker::codec
