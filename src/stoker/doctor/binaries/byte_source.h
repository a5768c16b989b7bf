#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>

namespace stoker::binaries {

// A file, or a member of an archive, read a few bytes at a time. Nothing is mapped, so a file that shrinks meanwhile
// gives an error and not a signal.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  virtual std::uint64_t size() const = 0;

  // Throws Error, in words that name `what`, if the range runs past the end.
  std::string read(std::uint64_t offset, std::uint64_t length, std::string_view what);
  void require(std::uint64_t offset, std::uint64_t length, std::string_view what) const;

  template <typename Plain>
  Plain read_as(std::uint64_t offset, std::string_view what) {
    Plain value;
    std::memcpy(&value, read(offset, sizeof value, what).data(), sizeof value);
    return value;
  }

 private:
  virtual void fill(std::uint64_t offset, std::string& bytes) = 0;
};

// Throws Error for anything but a readable regular file.
std::unique_ptr<ByteSource> open_file(const std::string& path);

static_assert(std::endian::native == std::endian::little, "every format read here is little-endian");

// The caller has checked that the number lies within `bytes`.
template <typename Number>
Number number_at(std::string_view bytes, std::size_t offset) {
  Number value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

}  // namespace stoker::binaries
