#pragma once

#include <optional>
#include <string>
#include <vector>

#include "stoker/doctor/binaries/byte_source.h"

namespace stoker::binaries {

struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
};

struct ElfFile {
  std::optional<Extent> fat_binaries;
  std::string soname;
  std::vector<std::string> needed;
};

// Throws Error unless the file is whole, 64-bit and little-endian ELF.
ElfFile read_elf(ByteSource& file);

}  // namespace stoker::binaries
