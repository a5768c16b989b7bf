#include "stoker/doctor/binaries/fat_binary.h"

#include <algorithm>
#include <utility>

#include "stoker/base/error.h"

// NVIDIA does not document this format. The offsets are those of files from CUDA 10.2 to 13.
namespace stoker::binaries {
namespace {

constexpr std::uint32_t kMagic = 0xBA55ED50;
constexpr std::uint64_t kContainerHeaderBytes = 16;
constexpr std::uint64_t kImageHeaderBytes = 64;
constexpr std::uint16_t kPtx = 1;
constexpr std::uint16_t kSass = 2;
constexpr std::uint64_t kLz4 = 0x2000;
constexpr std::uint64_t kZstd = 0x8000;
constexpr std::uint64_t kThisGpuOnly = 0x100000;
constexpr std::uint64_t kThisFamilyOnly = 0x200000;

// The largest libraries have under 10,000 headers.
constexpr std::size_t kMostHeaders = 500'000;
constexpr std::uint64_t kMostImageBytes = std::uint64_t{1} << 40;

// With no kernel a cubin is 0.8 to 2.5 KB, and with one that does nothing 2.8 KB or more. PTX is then a bare preamble.
constexpr std::uint64_t kLargestEmptyCubinBytes = 2600;
constexpr std::uint64_t kLargestEmptyPtxBytes = 96;

Image parse_image(std::string_view header) {
  const auto flags = number_at<std::uint64_t>(header, 0x28);
  Image image;
  image.is_ptx = number_at<std::uint16_t>(header, 0) == kPtx;
  image.is_zstd = (flags & kZstd) != 0;
  image.architecture.number = number_at<std::int32_t>(header, 0x1C);
  if ((flags & kThisFamilyOnly) != 0) image.architecture.suffix = 'f';
  if ((flags & kThisGpuOnly) != 0) image.architecture.suffix = 'a';
  if (image.is_ptx)
    image.ptx_isa = number_at<std::uint16_t>(header, 0x1A) * 10 + number_at<std::uint16_t>(header, 0x18);
  image.bytes = number_at<std::uint64_t>(header, (flags & (kLz4 | kZstd)) != 0 ? 0x38 : 0x08);
  return image;
}

class SectionReader {
 public:
  SectionReader(ByteSource& file, Extent section)
      : file_(file), position_(section.offset), end_(section.offset + section.bytes) {}

  std::vector<Container> read() {
    std::vector<Container> containers;
    while (skip_padding()) containers.push_back(read_container());
    return containers;
  }

 private:
  Error corrupt() const { return Error("its GPU code is corrupt, or in an unknown format, at byte {}", position_); }

  std::string read_header(std::uint64_t bytes, std::uint64_t limit) {
    if (++headers_ > kMostHeaders) throw Error("its GPU code has more than {} parts", kMostHeaders);
    if (bytes > limit - position_) throw corrupt();
    return file_.read(position_, bytes, "its GPU code");
  }

  // The linker aligns containers with zeros. Returns whether anything follows them.
  bool skip_padding() {
    while (position_ < end_) {
      const std::string bytes = read_header(std::min<std::uint64_t>(64, end_ - position_), end_);
      const std::size_t zeros = std::min(bytes.find_first_not_of('\0'), bytes.size());
      position_ += zeros;
      if (zeros < bytes.size()) return true;
    }
    return false;
  }

  // Steps over a header and its payload, which must end by `limit`.
  void advance(std::uint64_t header_bytes, std::uint64_t payload_bytes, std::uint64_t limit) {
    if (header_bytes > limit - position_ || payload_bytes > limit - position_ - header_bytes) throw corrupt();
    position_ += header_bytes + payload_bytes;
  }

  Container read_container() {
    const std::string header = read_header(kContainerHeaderBytes, end_);
    const std::uint64_t header_bytes = number_at<std::uint16_t>(header, 6);
    if (number_at<std::uint32_t>(header, 0) != kMagic || header_bytes < kContainerHeaderBytes) throw corrupt();
    const std::uint64_t first_image = position_ + header_bytes;
    advance(header_bytes, number_at<std::uint64_t>(header, 8), end_);
    const std::uint64_t container_end = std::exchange(position_, first_image);

    Container container;
    while (position_ < container_end) {
      const std::string entry = read_header(kImageHeaderBytes, container_end);
      const std::uint64_t entry_bytes = number_at<std::uint32_t>(entry, 4);
      if (entry_bytes < kImageHeaderBytes) throw corrupt();
      if (const auto kind = number_at<std::uint16_t>(entry, 0); kind == kPtx || kind == kSass) {
        const Image& image = container.emplace_back(parse_image(entry));
        const int number = image.architecture.number;
        if (number < 10 || number > 999 || image.bytes > kMostImageBytes) throw corrupt();
      }
      advance(entry_bytes, number_at<std::uint64_t>(entry, 8), container_end);
    }
    return container;
  }

  ByteSource& file_;
  std::uint64_t position_;
  std::uint64_t end_;
  std::size_t headers_ = 0;
};

}  // namespace

std::string Architecture::name() const { return std::to_string(number) + std::string(suffix != '\0' ? 1 : 0, suffix); }

std::vector<Container> read_fat_binaries(ByteSource& file, Extent section) {
  file.require(section.offset, section.bytes, "its GPU code");
  return SectionReader(file, section).read();
}

bool has_kernels(const Container& container) {
  return std::ranges::any_of(container, [](const Image& image) {
    return image.bytes > (image.is_ptx ? kLargestEmptyPtxBytes : kLargestEmptyCubinBytes);
  });
}

}  // namespace stoker::binaries
