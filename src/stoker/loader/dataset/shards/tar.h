#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "stoker/base/unique_fd.h"
#include "stoker/loader/dataset/descriptors.h"

// As much of the tar format as shards need: ustar, with GNU's and pax's long names and sizes.
namespace stoker::dataset {

struct TarMember {
  std::string name;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::string same_as;  // For a hard link, the earlier member that holds its bytes.
  bool is_symbolic_link = false;
  int archive = 0;  // Counts the tars that were joined end to end before its own.
};

// Steps from header to header, without reading what lies between.
class TarReader {
 public:
  explicit TarReader(std::string path);

  // The next file or link. Throws Error for a tar that is damaged or cut short.
  std::optional<TarMember> next();

  // Lasts until the next call. Throws Error if the file is shorter.
  std::string_view read(std::uint64_t offset, std::size_t size);

  std::uint64_t file_bytes() const { return file_bytes_; }

 private:
  void read_pax_records(std::string_view records, TarMember& member, std::optional<std::uint64_t>& size) const;
  [[noreturn]] void fail(std::string_view problem) const;

  std::string path_;
  OpenTurn turn_;
  UniqueFd fd_;
  std::uint64_t file_bytes_ = 0;
  std::uint64_t offset_ = 0;  // Of the next header.
  int archive_ = 0;
  std::string window_;
  std::uint64_t window_offset_ = 0;
};

inline constexpr std::size_t kTarBlock = 512;

// Appends a file, with a name under 100 bytes and nothing that depends on who packs it or when. Returns where in
// `tar` its contents start.
std::size_t append_tar_member(std::string& tar, std::string_view name, std::string_view contents);

}  // namespace stoker::dataset
