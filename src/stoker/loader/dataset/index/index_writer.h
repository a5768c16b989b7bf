#pragma once

#include <functional>
#include <string>
#include <vector>

#include "stoker/loader/dataset/index/index_format.h"

namespace stoker::dataset {

// The index itself could not be written, whereas a FileError may also be about the dataset.
class IndexWriteError : public FileError {
 public:
  using FileError::FileError;
};

// Writes an index to an empty file as its entries come, keeping half a byte of memory for each. The header goes last,
// so that an unfinished file is no index.
class IndexWriter {
 public:
  // `path` is for messages.
  IndexWriter(int fd, std::string path, Kind kind);

  void add(const Entry& entry);
  // For a list, whose labels are known only at its end: every entry is added with a draft of its label, and `relabel`
  // then changes each in turn. The file must be open for reading too.
  void add_draft(std::string_view name, std::int64_t draft);
  void relabel(const std::function<std::int64_t(std::int64_t)>& label_of);
  void finish(const About& about);

  std::uint64_t size() const { return count_; }

 private:
  void end_block();
  void flush();

  int fd_;
  std::string path_;
  Kind kind_;
  std::string unwritten_;
  std::uint64_t written_ = 0;
  std::size_t block_start_ = 0;  // In `unwritten_`.
  std::string last_name_;
  std::string last_origin_;
  std::vector<BlockRow> table_;
  std::uint64_t count_ = 0;
};

}  // namespace stoker::dataset
