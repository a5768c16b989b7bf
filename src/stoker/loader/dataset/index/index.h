#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "stoker/base/unique_fd.h"
#include "stoker/loader/dataset/index/index_format.h"

namespace stoker::dataset {

// A memory-mapped index, for any number of threads. Each block of entries is checked as it is read, so opening takes
// the same time whatever the size, and any call may throw DamagedIndex.
class Index {
 public:
  // `path` is where the descriptor's file is, or will be.
  Index(int fd, std::string path);
  // Throws FileError, too.
  static std::unique_ptr<Index> open(const std::string& path);

  Kind kind() const { return header_.kind; }
  std::uint64_t size() const { return header_.count; }
  std::uint64_t fingerprint() const { return header_.fingerprint; }
  std::uint64_t file_bytes() const { return header_.file_size; }
  const std::string& path() const { return path_; }
  const About& about() const { return about_; }

  Entry at(std::uint64_t row) const;
  // The rows from `first` up to `end`, which is much faster than one by one.
  void visit(std::uint64_t first, std::uint64_t end, const std::function<void(const Entry&)>& visitor) const;

  // Checks every block now.
  void verify() const;

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(char* memory) const;
  };

  void read_about(std::string_view bytes);
  void check_size() const;
  std::string_view block(std::uint64_t number) const;
  void limit_mapped_pages(std::uint64_t bytes_touched) const;

  std::string path_;
  std::shared_ptr<const UniqueFd> fd_;  // Only the first few indexes of a process have one.
  std::pair<dev_t, ino_t> identity_;
  std::unique_ptr<char, Unmap> memory_;
  IndexHeader header_{};
  About about_;
  mutable std::atomic<std::uint64_t> bytes_touched_ = 0;
};

}  // namespace stoker::dataset
