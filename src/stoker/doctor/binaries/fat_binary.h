#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "stoker/doctor/binaries/byte_source.h"
#include "stoker/doctor/binaries/elf.h"

namespace stoker::binaries {

// What code was compiled for: 86, 90a (that GPU alone) or 100f (its family).
struct Architecture {
  int number = 0;
  char suffix = '\0';

  std::string name() const;  // "90a"
  auto operator<=>(const Architecture&) const = default;
};

// One build of one source file: machine code (SASS), or PTX for the driver to compile.
struct Image {
  bool is_ptx = false;
  bool is_zstd = false;
  Architecture architecture;
  int ptx_isa = 0;          // 65 for 6.5
  std::uint64_t bytes = 0;  // unpacked
};

// The builds of one source file, of which the driver picks one.
using Container = std::vector<Image>;

// Reads headers only, and unpacks nothing. Throws Error if they do not fit together.
std::vector<Container> read_fat_binaries(ByteSource& file, Extent section);

// False for what nvcc leaves behind for a source file with no kernels in it.
bool has_kernels(const Container& container);

}  // namespace stoker::binaries
