#include "stoker/loader/dataset/lists/text_lines.h"

#include <fcntl.h>
#include <iconv.h>
#include <rapidjson/encodedstream.h>
#include <rapidjson/memorystream.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "stoker/base/file.h"
#include "stoker/loader/dataset/descriptors.h"
#include "stoker/loader/dataset/names.h"

namespace stoker::dataset {
namespace {

constexpr std::size_t kChunkBytes = std::size_t{64} << 10;
constexpr std::string_view kEncodingAdvice =
    "name the file's encoding with encoding= (--encoding), such as gbk, cp1252 or utf-16-le";

// In the order of rapidjson::UTFType.
constexpr std::array<const char*, 5> kUnicodeForms = {"UTF-8", "UTF-16LE", "UTF-16BE", "UTF-32LE", "UTF-32BE"};

// iconv's spelling of one of Python's names.
std::string iconv_name(std::string name) {
  name = lower_case(name);
  std::ranges::replace(name, '_', '-');
  if (name == "utf-8-sig") return "utf-8";
  if (name.ends_with("-le") || name.ends_with("-be")) name.erase(name.size() - 3, 1);
  for (const std::string_view start : {"latin-", "cp-", "gb-"}) {
    if (name.starts_with(start)) name.erase(start.size() - 1, 1);
  }
  return name;
}

}  // namespace

Error line_error(const std::string& path, std::uint64_t line, std::string_view problem) {
  return Error("{}, line {}: {}", path, line, problem);
}

void TextLines::CloseConverter::operator()(void* converter) const { ::iconv_close(converter); }

TextLines::TextLines(std::string path, const std::string& encoding)
    : path_(std::move(path)), fd_(::open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
  struct stat status{};
  if (!fd_ || ::fstat(fd_.get(), &status) != 0) fail_on_file("read", path_, errno);
  if (S_ISDIR(status.st_mode)) throw FileError("read", path_, EISDIR);
  if (!S_ISREG(status.st_mode)) throw Error("cannot index {}: it is a pipe or a device; save it as a file", path_);
  file_bytes_ = status.st_size;
  std::string start(4, '\0');
  start.resize(read_at(fd_.get(), 0, start.data(), start.size()).value_or(0));
  if (start == "PK\3\4" || start == "\xD0\xCF\x11\xE0" || start == "PAR1" || start.starts_with("\x1F\x8B")) {
    throw Error("{} is a workbook, an archive or a Parquet file, not a list; save it as CSV, or unpack it", path_);
  }
  rapidjson::MemoryStream bytes(start.data(), start.size());
  const rapidjson::AutoUTFInputStream<unsigned, rapidjson::MemoryStream> marked(bytes);
  encoding_ = encoding.empty() ? kUnicodeForms.at(marked.HasBOM() ? marked.GetType() : rapidjson::kUTF8) : encoding;
  iconv_t converter = ::iconv_open("UTF-8", iconv_name(encoding_).c_str());
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    // It reads files of its own, and does not say when it could not.
    if (!UniqueFd(::dup(fd_.get()))) throw_if_shortage(errno);
    throw Error("cannot read {}: this system knows no encoding named {}; `iconv -l` lists them", path_, encoding_);
  }
  converter_.reset(converter);
}

bool TextLines::next(std::string_view& line) {
  std::size_t end = text_.find('\n', start_);
  while (end == std::string::npos && text_.size() - start_ <= kMaxLineBytes && fill()) end = text_.find('\n', start_);
  if (start_ == text_.size()) return false;
  line = std::string_view(text_).substr(start_, end - start_);
  start_ = end == std::string::npos ? text_.size() : end + 1;
  ++number_;
  if (has_zero_ && line.find('\0') != std::string_view::npos) {
    throw line_error(path_, number_,
                     fmt::format("it holds a zero byte, so it is no {} text; {}", encoding_, kEncodingAdvice));
  }
  if (line.size() > kMaxLineBytes)
    throw line_error(path_, number_, "it is over 1 MiB long; expected one sample a line, as in CSV or JSON Lines");
  // On any line, since files that have one get joined.
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  return true;
}

bool TextLines::fill() {
  if (is_undecodable_)
    throw line_error(path_, number_ + 1, fmt::format("it is not valid {}; {}", encoding_, kEncodingAdvice));
  text_.erase(0, std::exchange(start_, 0));
  const std::size_t kept = bytes_.size();
  bytes_.resize(kept + kChunkBytes);
  const std::optional<std::size_t> count = read_at(fd_.get(), offset_, &bytes_[kept], kChunkBytes);
  if (!count) fail_on_file("read", path_, errno);
  offset_ += *count;
  bytes_.resize(kept + *count);
  converted_.resize(std::max(converted_.size(), 4 * bytes_.size()));
  char* in = bytes_.data();
  char* out = converted_.data();
  std::size_t in_left = bytes_.size();
  std::size_t out_left = converted_.size();
  const bool stopped = ::iconv(converter_.get(), &in, &in_left, &out, &out_left) == static_cast<std::size_t>(-1);
  is_undecodable_ = stopped && (errno == EILSEQ || count == 0);
  bytes_.erase(0, bytes_.size() - in_left);
  append({converted_.data(), out});
  return count > 0 || is_undecodable_;
}

// Turns CRLF and CR into LF.
void TextLines::append(std::string_view text) {
  has_zero_ = has_zero_ || text.find('\0') != std::string_view::npos;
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
