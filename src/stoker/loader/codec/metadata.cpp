#include "stoker/loader/codec/metadata.h"

#include <algorithm>
#include <string_view>

namespace stoker::codec {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kExif = "Exif\0\0"sv;

// Zero past the end.
std::size_t number_at(std::string_view bytes, std::size_t at, std::size_t size, bool is_big_endian) {
  std::size_t number = 0;
  for (std::size_t place = 0; at + size <= bytes.size() && place < size; ++place) {
    number = number << 8 | static_cast<unsigned char>(bytes[at + (is_big_endian ? place : size - 1 - place)]);
  }
  return number;
}

std::size_t exif_orientation(std::string_view exif) {
  constexpr std::size_t kOrientationTag = 274;
  constexpr std::size_t kLongType = 4;
  if (exif.starts_with(kExif)) exif.remove_prefix(kExif.size());
  const auto number = [&](std::size_t at, std::size_t size) {
    return number_at(exif, at, size, exif.starts_with("MM"));
  };
  const std::size_t directory = number(4, 4);
  for (std::size_t entry = 0; entry < number(directory, 2); ++entry) {
    const std::size_t at = directory + 2 + 12 * entry;
    if (number(at, 2) == kOrientationTag) return number(at + 8, number(at + 2, 2) == kLongType ? 4 : 2);
  }
  return 0;
}

// It is an attribute or an element, and two characters come before the digit in the one, and one in the other.
std::size_t xmp_orientation(std::string_view xmp) {
  constexpr std::string_view kName = "tiff:Orientation";
  const std::size_t at = xmp.find(kName);
  if (at == std::string_view::npos) return 0;
  const std::string_view value = xmp.substr(at + kName.size(), 3);
  const std::size_t digit = value.find_first_of("12345678");
  return digit == std::string_view::npos ? 0 : value[digit] - '0';
}

struct Found {
  std::size_t by_exif = 0;
  std::size_t by_xmp = 0;
  std::string profile;
};

void search_jpeg(std::string_view file, Found& found) {
  for (std::size_t at = 2; at + 4 <= file.size() && file[at] == '\xFF' && file[at + 1] != '\xDA';) {
    const std::string_view segment = file.substr(at, file[at + 1] == '\xFF' ? 1 : 2 + number_at(file, at + 2, 2, true));
    const std::string_view body = segment.substr(std::min<std::size_t>(4, segment.size()));
    if (body.starts_with(kExif) && found.by_exif == 0) found.by_exif = exif_orientation(body);
    if (body.starts_with("http://ns.adobe.com/xap/")) found.by_xmp = xmp_orientation(body);
    // A grey image's profile would not fit the three channels that it gets.
    if (body.starts_with("ICC_PROFILE\0"sv) && (body.size() < 34 || body.substr(30, 4) != "GRAY"))
      found.profile += segment;
    at += segment.size();
  }
}

void search_chunks(std::string_view file, bool is_png, Found& found) {
  for (std::size_t at = is_png ? 8 : 12; at + 8 <= file.size();) {
    const std::string_view type = file.substr(is_png ? at + 4 : at, 4);
    const std::string_view body = file.substr(at + 8, number_at(file, is_png ? at : at + 4, 4, is_png));
    if (type == "eXIf" || type == "EXIF") found.by_exif = exif_orientation(body);
    if ((type == "iTXt" || type == "XMP ") && found.by_xmp == 0) found.by_xmp = xmp_orientation(body);
    at += 8 + body.size() + (is_png ? 4 : body.size() % 2);
  }
}

}  // namespace

std::string display_segments(Bytes file) {
  const std::string_view bytes(reinterpret_cast<const char*>(file.data()), file.size());
  Found found;
  bytes.starts_with("\xFF\xD8") ? search_jpeg(bytes, found) : search_chunks(bytes, bytes.starts_with("\x89PNG"), found);
  const std::size_t orientation = found.by_exif != 0 ? found.by_exif : found.by_xmp;
  if (orientation < 2 || orientation > 8) return found.profile;
  // An APP1 segment whose one directory has one entry.
  std::string segments(
      "\xFF\xE1\0\x22"
      "Exif\0\0"
      "MM\0\x2A\0\0\0\x08"
      "\0\x01"
      "\x01\x12\0\x03\0\0\0\x01\0"sv);
  return segments.append(1, static_cast<char>(orientation)).append(6, '\0').append(found.profile);
}

}  // namespace stoker::codec
