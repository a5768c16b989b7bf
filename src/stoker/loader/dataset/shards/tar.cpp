#include "stoker/loader/dataset/shards/tar.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "stoker/base/error.h"
#include "stoker/base/file.h"
#include "stoker/base/parse_number.h"
#include "stoker/loader/dataset/descriptors.h"
#include "stoker/loader/dataset/index/index_format.h"

namespace stoker::dataset {
namespace {

using namespace std::string_view_literals;

struct Field {
  std::size_t start;
  std::size_t size;
};
constexpr Field kName{0, 100}, kMode{100, 8}, kUser{108, 8}, kGroup{116, 8}, kSize{124, 12}, kTime{136, 12};
constexpr Field kChecksum{148, 8}, kType{156, 1}, kLink{157, 100}, kMagic{257, 8}, kPrefix{345, 155};
constexpr std::string_view kUstar = "ustar\00000"sv;

constexpr std::size_t kMaxExtendedHeaderBytes = std::size_t{1} << 20;
// A label and the headers around it come in one read.
constexpr std::size_t kWindowBytes = 4096;

std::uint64_t padded(std::uint64_t size) { return (size + kTarBlock - 1) / kTarBlock * kTarBlock; }
std::string_view up_to_zero(std::string_view bytes) { return bytes.substr(0, bytes.find('\0')); }
std::string_view text_of(std::string_view header, Field field) {
  return up_to_zero(header.substr(field.start, field.size));
}

std::optional<std::uint64_t> number_of(std::string_view header, Field field) {
  if (header[field.start] == '\x80') {  // GNU's binary form, for 8 GiB and more.
    std::uint64_t value = 0;
    for (const char byte : header.substr(field.start + 1, field.size - 1)) {
      if (value >> 56 != 0) return std::nullopt;
      value = value << 8 | static_cast<unsigned char>(byte);
    }
    return value;
  }
  std::string_view text = text_of(header, field);
  while (text.starts_with(' ')) text.remove_prefix(1);
  return text.empty() ? 0 : parse_number<std::uint64_t>(text.substr(0, text.find(' ')), 8);
}

std::uint64_t checksum_of(std::string_view header) {
  std::uint64_t sum = kChecksum.size * ' ';
  for (const char byte : header) sum += static_cast<unsigned char>(byte);
  for (const char byte : header.substr(kChecksum.start, kChecksum.size)) sum -= static_cast<unsigned char>(byte);
  return sum;
}

std::string name_of(std::string_view header) {
  const std::string_view prefix = header.substr(kMagic.start, kMagic.size) == kUstar ? text_of(header, kPrefix) : "";
  return fmt::format("{}{}{}", prefix, prefix.empty() ? "" : "/", text_of(header, kName));
}

bool is_compressed(std::string_view start) {
  return std::ranges::any_of(std::array{"\x1F\x8B"sv, "BZh"sv, "\xFD\x37zXZ"sv, "\x28\xB5\x2F\xFD"sv, "PK\3\4"sv},
                             [&](std::string_view magic) { return start.starts_with(magic); });
}

}  // namespace

TarReader::TarReader(std::string path)
    : path_(std::move(path)), fd_(::open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
  struct stat status{};
  if (!fd_ || ::fstat(fd_.get(), &status) != 0) fail_on_file("read", path_, errno);
  if (!S_ISREG(status.st_mode)) throw Error("the shard {} is not a regular file", path_);
  file_bytes_ = status.st_size;
  if (file_bytes_ == 0) throw Error("the shard {} is empty; copy it again", path_);
}

void TarReader::fail(std::string_view problem) const {
  if (offset_ == 0 && is_compressed(window_)) {
    throw Error("the shard {} is compressed, so its samples cannot be read one by one; unpack it to a plain tar",
                path_);
  }
  throw Error("the shard {} {} at byte {}; {}", path_, problem, offset_,
              offset_ == 0 ? "is it a tar file?" : "copy it again, or leave it out");
}

std::string_view TarReader::read(std::uint64_t offset, std::size_t size) {
  if (offset < window_offset_ || offset + size > window_offset_ + window_.size()) {
    window_.resize(std::max(size, kWindowBytes));
    window_offset_ = offset;
    const std::optional<std::size_t> filled = read_at(fd_.get(), offset, window_.data(), window_.size());
    if (!filled) fail_on_file("read", path_, errno);
    window_.resize(*filled);
    if (*filled < size) fail("is cut short");
  }
  return std::string_view(window_).substr(offset - window_offset_, size);
}

// Each is "LENGTH KEY=VALUE\n".
void TarReader::read_pax_records(std::string_view records, TarMember& member,
                                 std::optional<std::uint64_t>& size) const {
  while (!records.empty() && records[0] != '\0') {
    const std::size_t space = records.find(' ');
    const std::optional<std::uint64_t> length = parse_number<std::uint64_t>(records.substr(0, space), 10);
    if (!length || *length > records.size() || space >= *length || *length - space < 2) fail("has a damaged header");
    const std::string_view record = records.substr(space + 1, *length - space - 2);
    if (record.starts_with("path=")) member.name = record.substr(5);
    if (record.starts_with("linkpath=")) member.same_as = record.substr(9);
    if (record.starts_with("size=")) size = parse_number<std::uint64_t>(record.substr(5), 10);
    if (record.starts_with("GNU.sparse.")) fail("has a sparse file, which cannot be read in place,");
    records.remove_prefix(*length);
  }
}

std::optional<TarMember> TarReader::next() {
  TarMember member{.archive = archive_};
  std::optional<std::uint64_t> long_size;
  bool has_ended = false;
  while (offset_ < file_bytes_) {
    const std::string_view header = read(offset_, kTarBlock);
    // Zeros end a tar, but another may have been appended.
    has_ended = header.find_first_not_of('\0') == std::string_view::npos;
    if (has_ended) {
      if (offset_ == 0 && file_bytes_ > 20 * kTarBlock) fail("has no valid header");
      offset_ += kTarBlock;
      archive_ = member.archive + 1;
      continue;
    }
    const char type = header[kType.start];
    const bool is_extension = type == 'L' || type == 'K' || type == 'x';
    const std::optional<std::uint64_t> size = long_size && !is_extension ? long_size : number_of(header, kSize);
    if (!size || number_of(header, kChecksum) != checksum_of(header)) fail("has no valid header");
    const std::uint64_t start = offset_ + kTarBlock;
    if (*size > file_bytes_ - start) fail("is cut short");
    if (type == 'S') fail("has a sparse file, which cannot be read in place,");
    if (is_extension) {
      if (*size > kMaxExtendedHeaderBytes) fail("has a header of over 1 MiB");
      const std::string_view body = read(start, *size);
      if (type == 'x') {
        read_pax_records(body, member, long_size);
      } else {
        (type == 'L' ? member.name : member.same_as) = up_to_zero(body);
      }
      offset_ = start + padded(*size);
      continue;
    }
    if (member.name.empty()) member.name = name_of(header);
    if (member.name.size() > kMaxNameBytes) fail("has a name of over 4096 bytes");
    if (member.same_as.empty()) member.same_as = text_of(header, kLink);
    if (type != '1') member.same_as.clear();
    member.offset = start;
    member.size = *size;
    offset_ = start + padded(*size);
    member.is_symbolic_link = type == '2';
    member.archive = archive_;
    if (type == '0' || type == '\0' || type == '7' || type == '1' || type == '2') return member;
    member = {.archive = archive_};
    long_size.reset();
  }
  if (!has_ended) fail("is cut short");
  return std::nullopt;
}

std::size_t append_tar_member(std::string& tar, std::string_view name, std::string_view contents) {
  const std::size_t start = tar.size();
  tar.append(kTarBlock, '\0');
  const auto put = [&](Field field, std::string_view text) { text.copy(&tar[start + field.start], field.size); };
  const auto put_number = [&](Field field, std::uint64_t number) {
    put(field, fmt::format("{:0{}o}", number, field.size - 1));
  };
  put(kName, name);
  put_number(kMode, 0644);
  for (const Field field : {kUser, kGroup, kTime}) put_number(field, 0);
  put_number(kSize, contents.size());
  put(kType, "0");
  put(kMagic, kUstar);
  put_number(kChecksum, checksum_of(std::string_view(tar).substr(start)));
  tar += contents;
  tar.append(padded(contents.size()) - contents.size(), '\0');
  return start + kTarBlock;
}

}  // namespace stoker::dataset
