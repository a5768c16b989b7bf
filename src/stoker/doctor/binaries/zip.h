#pragma once

#include <memory>
#include <string>
#include <vector>

#include "stoker/doctor/binaries/byte_source.h"

namespace stoker::binaries {

// A wheel, read in place. Everything here throws Error if it is damaged.
class ZipArchive {
 public:
  struct Member {
    std::string name;
    std::uint16_t method = 0;
    std::uint64_t packed_bytes = 0;
    std::uint64_t bytes = 0;
    std::uint64_t header_offset = 0;
  };

  explicit ZipArchive(std::shared_ptr<ByteSource> file);

  const std::vector<Member>& members() const { return members_; }

  std::unique_ptr<ByteSource> open(const Member& member) const;

 private:
  std::shared_ptr<ByteSource> file_;
  std::vector<Member> members_;
};

}  // namespace stoker::binaries
