#include "stoker/loader/dataset/lists/text_lines.h"

#include <fcntl.h>
#include <iconv.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>

#include "stoker/loader/dataset/names.h"

namespace stoker::dataset {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kChunkBytes = std::size_t{128} << 10;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

std::string evident_encoding(std::string_view start) {
  if (start.starts_with("\xFF\xFE\0\0"sv) || start.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32";
  if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) return "UTF-16";
  // Paths are mostly ASCII, whose high bytes in UTF-16 are zero.
  std::array<std::size_t, 2> zeros{};
  for (std::size_t place = 0; place < start.size(); ++place) zeros[place % 2] += start[place] == '\0' ? 1 : 0;
  if (zeros[1] > 4 * zeros[0] + start.size() / 8) return "UTF-16LE";
  return zeros[0] > 4 * zeros[1] + start.size() / 8 ? "UTF-16BE" : "";
}

// iconv spells some of Python's names without the dashes.
void* open_converter(std::string name) {
  for (int attempt = 0; attempt < 2; ++attempt) {
    iconv_t converter = ::iconv_open("UTF-8", name.c_str());
    if (reinterpret_cast<std::intptr_t>(converter) != -1) return converter;
    std::erase_if(name, [](char letter) { return letter == '-' || letter == '_'; });
  }
  return nullptr;
}

}  // namespace

Error line_error(const std::string& path, std::uint64_t line, std::string_view problem) {
  return Error("{}, line {}: {}", path, line, problem);
}

void TextLines::CloseConverter::operator()(void* converter) const { ::iconv_close(converter); }

TextLines::TextLines(std::string path, const std::string& encoding)
    : path_(std::move(path)),
      encoding_(lower_case(encoding) == "utf-8-sig" ? "utf-8" : encoding),
      fd_(::open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)),
      chunk_(kChunkBytes, '\0') {
  struct stat status{};
  if (!fd_ || ::fstat(fd_.get(), &status) != 0) throw FileError("read", path_, errno);
  if (S_ISDIR(status.st_mode)) throw FileError("read", path_, EISDIR);
  if (!S_ISREG(status.st_mode)) throw Error("cannot index {}: it is a pipe or a device; save it as a file", path_);
  file_bytes_ = status.st_size;
  const ssize_t count = ::pread(fd_.get(), chunk_.data(), 4096, 0);
  const std::string_view start(chunk_.data(), count > 0 ? count : 0);
  if (start.starts_with("PK\3\4") || start.starts_with("\xD0\xCF\x11\xE0") || start.starts_with("\x1F\x8B")) {
    throw Error("{} is a workbook or an archive, not a list; save it as CSV, or unpack it", path_);
  }
  if (encoding_.empty()) encoding_ = evident_encoding(start);
  if (encoding_.empty()) return;
  converter_.reset(open_converter(encoding_));
  if (!converter_) throw Error("cannot read {}: this system knows no encoding named {}", path_, encoding_);
}

bool TextLines::next(std::string_view& line) {
  std::size_t end = text_.find('\n', start_);
  while (end == std::string::npos && text_.size() - start_ <= kMaxLineBytes && fill()) end = text_.find('\n', start_);
  if (start_ == text_.size()) return false;
  line = std::string_view(text_).substr(start_, end - start_);
  start_ = end == std::string::npos ? text_.size() : end + 1;
  ++number_;
  if (line.find('\0') != std::string_view::npos) {
    throw line_error(path_, number_, "it holds a zero byte, so this is no text; expected a path and a label");
  }
  if (line.size() > kMaxLineBytes)
    throw line_error(path_, number_, "it is over 1 MiB long; expected one sample a line");
  // On any line, since files that have one get joined.
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  return true;
}

bool TextLines::fill() {
  if (is_undecodable_) {
    throw line_error(
        path_, number_ + 1,
        fmt::format("it is not valid {}; name the file's encoding with encoding= (--encoding)", encoding_));
  }
  text_.erase(0, std::exchange(start_, 0));
  ssize_t count = 0;
  while ((count = ::read(fd_.get(), chunk_.data(), chunk_.size())) < 0) {
    if (errno != EINTR) throw FileError("read", path_, errno);
  }
  offset_ += count;
  const std::string_view bytes(chunk_.data(), count);
  converter_ ? append(convert(bytes, count == 0)) : append(bytes);
  return count > 0 || is_undecodable_;
}

std::string TextLines::convert(std::string_view bytes, bool is_last) {
  unconverted_ += bytes;
  std::string text(4 * unconverted_.size() + 16, '\0');
  char* in = unconverted_.data();
  char* out = text.data();
  std::size_t in_left = unconverted_.size();
  std::size_t out_left = text.size();
  const bool stopped = ::iconv(converter_.get(), &in, &in_left, &out, &out_left) == static_cast<std::size_t>(-1);
  is_undecodable_ = stopped && (errno == EILSEQ || is_last);
  unconverted_.erase(0, unconverted_.size() - in_left);
  text.resize(text.size() - out_left);
  return text;
}

// Turns CRLF and CR into LF.
void TextLines::append(std::string_view text) {
  while (!text.empty()) {
    if (after_return_ && text[0] == '\n') text.remove_prefix(1);
    const std::size_t end = text.find('\r');
    text_ += text.substr(0, end);
    after_return_ = end != std::string_view::npos;
    if (!after_return_) return;
    text_ += '\n';
    text.remove_prefix(end + 1);
  }
}

}  // namespace stoker::dataset
