#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "stoker/doctor/binaries/fat_binary.h"

namespace stoker::binaries {

// A shared library, an executable or an object file.
struct Library {
  std::string path;
  std::string damage;  // why it could not be read ("it is not an ELF file"); empty if it could
  std::string soname;
  std::vector<Container> containers;  // only those with kernels
  // The oldest CUDA that can have built it, going by the runtime that it links and by its PTX.
  std::optional<int> cuda_major;

  std::set<Architecture> sass() const;
  std::set<Architecture> ptx() const;
};

// These never throw for a bad file: they set `damage`.
Library read_library(const std::string& path);
Library read_library(const std::string& path, const std::function<std::unique_ptr<ByteSource>()>& open);

// Whether a framework works without this library's kernels, which serve one feature on some cards: FlashAttention,
// structured sparsity, direct storage. Such a library need not suit every card that its framework supports.
bool is_optional_library(std::string_view path);

}  // namespace stoker::binaries
