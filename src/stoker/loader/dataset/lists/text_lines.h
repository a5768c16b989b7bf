#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "stoker/base/error.h"
#include "stoker/base/unique_fd.h"

namespace stoker::dataset {

inline constexpr std::size_t kMaxLineBytes = std::size_t{1} << 20;
inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// The lines of a text file of any size, as UTF-8, however they end.
class TextLines {
 public:
  // With no `encoding`, the file is UTF-8, or what its byte order mark says.
  TextLines(std::string path, const std::string& encoding);

  // False at the end. `line` lasts until the next call.
  bool next(std::string_view& line);

  // Of the latest line, from 1.
  std::uint64_t number() const { return number_; }
  double share_read() const { return static_cast<double>(offset_) / static_cast<double>(file_bytes_ + 1); }

 private:
  struct CloseConverter {
    void operator()(void* converter) const;
  };

  bool fill();
  void append(std::string_view text);

  std::string path_;
  std::string encoding_;
  UniqueFd fd_;
  std::unique_ptr<void, CloseConverter> converter_;
  std::string bytes_;  // Read, and not yet converted.
  std::string converted_;
  bool is_undecodable_ = false;  // From the end of `text_` on.
  std::string text_;
  std::size_t start_ = 0;  // Of the next line, in `text_`.
  bool after_return_ = false;
  bool has_zero_ = false;  // Somewhere in what has been read.
  std::uint64_t number_ = 0;
  std::uint64_t offset_ = 0;
  std::uint64_t file_bytes_ = 0;
};

// "PATH, line N: PROBLEM".
Error line_error(const std::string& path, std::uint64_t line, std::string_view problem);

}  // namespace stoker::dataset
