#pragma once

#include <string>
#include <utility>

#include "stoker/doctor/binaries/byte_source.h"

namespace stoker::test {

class MemorySource final : public binaries::ByteSource {
 public:
  explicit MemorySource(std::string bytes) : bytes_(std::move(bytes)) {}
  std::uint64_t size() const override { return bytes_.size(); }

 private:
  void fill(std::uint64_t offset, std::string& bytes) override { bytes_.copy(bytes.data(), bytes.size(), offset); }

  std::string bytes_;
};

}  // namespace stoker::test
