#include "stoker/loader/codec/judge.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

namespace stoker::codec {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view format;
  std::string_view magic;
  std::size_t offset = 0;
};

// What Pillow, or a common plug-in for it, would try to read.
constexpr std::array<Signature, 42> kSignatures = {{
    {"BMP", "BM"},
    {"TIFF", "II"},
    {"TIFF", "MM"},
    {"GIF", "GIF8"},
    {"AVIF or HEIF", "ftyp", 4},
    {"JPEG 2000", "jP  ", 4},
    {"JPEG 2000", "\xFF\x4F\xFF\x51"},
    {"JPEG XL", "JXL ", 4},
    {"JPEG XL", "\xFF\x0A"},
    {"ICO", "\0\0\1\0"sv},
    {"CUR", "\0\0\2\0"sv},
    {"ICNS", "icns"},
    {"PSD", "8BPS"},
    {"QOI", "qoif"},
    {"DDS", "DDS "},
    {"SGI", "\x01\xDA"},
    {"Sun raster", "\x59\xA6\x6A\x95"},
    {"EPS", "%!PS"},
    {"EPS", "\xC5\xD0\xD3\xC6"},
    {"PCX", "\x0A\0"sv},
    {"PCX", "\x0A\2"},
    {"PCX", "\x0A\3"},
    {"PCX", "\x0A\5"},
    {"DCX", "\xB1\x68\xDE\x3A"},
    {"BLP", "BLP"},
    {"FITS", "SIMPLE"},
    {"FTEX", "FTEX"},
    {"MSP", "DanM"},
    {"MSP", "LinS"},
    {"XBM", "#define"},
    {"XPM", "/* XPM */"},
    {"IM", "Image type:"},
    {"Photo CD", "PCD_", 2048},
    {"PIXAR", "\x80\xE8\0\0"sv},
    {"FLI", "\x11\xAF", 4},
    {"FLI", "\x12\xAF", 4},
    {"GBR", "GIMP", 20},
    {"FlashPix", "\xD0\xCF\x11\xE0"},
    {"DIB", "\x28\0\0\0"sv},
    {"DIB", "\x6C\0\0\0"sv},
    {"DIB", "\x7C\0\0\0"sv},
    {"SPIDER", "\0\0\x80\x3F"sv},
}};

bool is_one_of(char byte, std::string_view bytes) { return bytes.find(byte) != std::string_view::npos; }

std::string_view other_format(std::string_view file) {
  for (const auto& [format, magic, offset] : kSignatures) {
    if (file.size() > offset && file.substr(offset).starts_with(magic)) return format;
  }
  if (file.size() > 2 && file[0] == 'P' && is_one_of(file[1], "01234567fy")) return "PPM";
  // It has no signature: these are its kinds of palette and image, and its depth.
  const bool like_tga = file.size() > 18 && is_one_of(file[1], "\0\1"sv) && is_one_of(file[2], "\1\2\3\x09\x0A\x0B") &&
                        is_one_of(file[16], "\1\x08\x10\x18\x20");
  return like_tga ? "TGA" : "";
}

std::string_view text_of(Bytes file) { return {reinterpret_cast<const char*>(file.data()), file.size()}; }
bool is_jpeg(std::string_view file) { return file.starts_with("\xFF\xD8\xFF"); }
bool is_png(std::string_view file) { return file.starts_with("\x89PNG\r\n\x1A\n"); }
bool is_webp(std::string_view file) {
  return file.size() >= 12 && file.starts_with("RIFF") && file.substr(8).starts_with("WEBP");
}

Judgement judge_webp(Bytes file, bool failed_to_decode) {
  std::uint32_t length = 0;
  std::memcpy(&length, &file[4], sizeof(length));
  if (std::uint64_t{length} + 8 > file.size()) return {Judgement::kBad, "the WebP file is truncated"};
  if (failed_to_decode) return {Judgement::kBad, "the WebP data is damaged"};
  return {Judgement::kUnchecked, "an animated or irregular WebP file, which is left to Pillow"};
}

}  // namespace

Judgement too_many_pixels(std::uint64_t width, std::uint64_t height) {
  return {Judgement::kBad, fmt::format("{} x {} pixels are more than Pillow opens by default", width, height)};
}

bool needs_whole_file(Bytes start) {
  const std::string_view text = text_of(start);
  return is_jpeg(text) || is_png(text) || is_webp(text);
}

Judgement Judge::judge(Bytes file) {
  if (file.empty()) return {Judgement::kBad, "the file is empty"};
  errno = 0;
  const std::optional<Size> size = decoder_.open(file);
  if (size && size->pixels() > kMostPixelsForPillow) return too_many_pixels(size->width, size->height);
  if (size && decoder_.decode(Rect::covering(*size), memory_)) return {};
  // The libraries' own words for it differ, but all their memory is malloc's.
  if (errno == ENOMEM) throw std::bad_alloc();

  const std::string_view text = text_of(file);
  if (is_jpeg(text)) return judge_jpeg(file);
  if (is_png(text)) return judge_png(file);
  if (is_webp(text)) return judge_webp(file, size.has_value());
  if (const std::string_view format = other_format(text); !format.empty()) {
    return {Judgement::kUnchecked, fmt::format("{}, which only Pillow reads", format)};
  }
  if (text.starts_with("\0\5\x16\7"sv))
    return {Judgement::kBad, "not an image, but macOS's attributes of one (AppleDouble)"};
  if (text.starts_with("version https://git-lfs")) return {Judgement::kBad, "not an image, but a Git LFS pointer"};
  const bool is_markup = text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size())).starts_with('<');
  return {Judgement::kBad, is_markup ? "not an image, but a web page or XML" : "not an image in any known format"};
}

}  // namespace stoker::codec
