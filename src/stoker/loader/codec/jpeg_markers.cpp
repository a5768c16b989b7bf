#include "stoker/loader/codec/jpeg_markers.h"

#include <cstring>
#include <string_view>

namespace stoker::codec {
namespace {

enum Marker : std::uint8_t {
  kBaselineFrame = 0xC0,
  kExtendedFrame = 0xC1,
  kProgressiveFrame = 0xC2,
  kHuffmanTables = 0xC4,
  kFirstRestart = 0xD0,
  kLastRestart = 0xD7,
  kImageStart = 0xD8,
  kImageEnd = 0xD9,
  kScan = 0xDA,
  kQuantisationTables = 0xDB,
  kRestartInterval = 0xDD,
  kFirstApplication = 0xE0,
  kLastApplication = 0xEF,
  kComment = 0xFE,
};

// libjpeg skips these segments when they are cut short, but Pillow refuses the file.
bool pillow_reads_application_segment(Bytes body) {
  const std::string_view text(reinterpret_cast<const char*>(body.data()), body.size());
  if (text.starts_with("JFIF") || text.starts_with("Adobe")) return text.size() >= 7;
  return !text.starts_with("ICC_PROFILE") || text.size() >= 14;
}

// The offset of the first marker after the entropy-coded data at `at`, or the size if there is none.
std::size_t skip_entropy_data(Bytes bytes, std::size_t at) {
  while (at + 1 < bytes.size()) {
    const void* found = std::memchr(&bytes[at], 0xFF, bytes.size() - 1 - at);
    if (found == nullptr) break;
    at = static_cast<const std::uint8_t*>(found) - bytes.data();
    const std::uint8_t next = bytes[at + 1];
    if (next != 0 && (next < kFirstRestart || next > kLastRestart)) return at;
    at += 2;
  }
  return bytes.size();
}

}  // namespace

bool is_whole_plain_jpeg(Bytes bytes) {
  if (bytes.size() < 4 || bytes[0] != 0xFF || bytes[1] != kImageStart) return false;
  bool progressive = false;
  bool scanned = false;
  std::size_t at = 2;
  while (at + 2 <= bytes.size() && bytes[at] == 0xFF) {
    const std::uint8_t marker = bytes[at + 1];
    if (marker == 0xFF) {  // Padding.
      ++at;
      continue;
    }
    if (marker == kImageEnd) return scanned;
    if ((scanned && !progressive) || at + 4 > bytes.size()) return false;
    const std::size_t length = (bytes[at + 2] << 8) | bytes[at + 3];
    if (length < 2 || at + 2 + length > bytes.size()) return false;
    const Bytes body = bytes.subspan(at + 4, length - 2);
    at += 2 + length;
    if (marker == kScan) {
      scanned = true;
      at = skip_entropy_data(bytes, at);
    } else if (marker == kProgressiveFrame) {
      progressive = true;
    } else if (marker >= kFirstApplication && marker <= kLastApplication) {
      if (!pillow_reads_application_segment(body)) return false;
    } else if (marker != kBaselineFrame && marker != kExtendedFrame && marker != kHuffmanTables &&
               marker != kQuantisationTables && marker != kRestartInterval && marker != kComment) {
      return false;
    }
  }
  return false;
}

bool has_jpeg_metadata(Bytes bytes) {
  for (std::size_t at = 2; at + 4 <= bytes.size() && bytes[at + 1] != kScan;
       at += 2 + ((bytes[at + 2] << 8) | bytes[at + 3])) {
    if (bytes[at + 1] == 0xFF) return true;
    if (bytes[at + 1] < kFirstApplication || bytes[at + 1] > kLastApplication) continue;
    const std::string_view text(reinterpret_cast<const char*>(bytes.data()) + at + 4, bytes.size() - at - 4);
    if (!text.starts_with("JFIF") && !text.starts_with("Adobe") && !text.starts_with("ICC_PROFILE")) return true;
  }
  return false;
}

}  // namespace stoker::codec
