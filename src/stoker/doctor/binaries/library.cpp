#include "stoker/doctor/binaries/library.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "stoker/base/error.h"
#include "stoker/doctor/binaries/cuda_releases.h"

namespace stoker::binaries {
namespace {

std::set<Architecture> architectures(const std::vector<Container>& containers, bool is_ptx) {
  std::set<Architecture> found;
  for (const Container& container : containers) {
    for (const Image& image : container) {
      if (image.is_ptx == is_ptx) found.insert(image.architecture);
    }
  }
  return found;
}

// The runtime and cuBLAS carry CUDA's major version in their names, also where a wheel has added a hash to them.
std::optional<int> cuda_major_in(std::string_view soname) {
  const std::size_t suffix = soname.find(".so.");
  if (suffix == std::string_view::npos) return std::nullopt;
  if (!soname.starts_with("libcudart") && !soname.starts_with("libcublas")) return std::nullopt;
  int major = 0;
  std::from_chars(soname.data() + suffix + 4, soname.data() + soname.size(), major);
  return major > 0 && major < 100 ? std::optional(major) : std::nullopt;
}

void read_into(Library& library, ByteSource& file) {
  const ElfFile elf = read_elf(file);
  library.soname = elf.soname;
  library.cuda_major = cuda_major_in(elf.soname);
  for (const std::string& name : elf.needed) library.cuda_major = std::max(library.cuda_major, cuda_major_in(name));
  if (!elf.fat_binaries) return;

  library.containers = read_fat_binaries(file, *elf.fat_binaries);
  std::erase_if(library.containers, std::not_fn(has_kernels));
  for (const Container& container : library.containers) {
    for (const Image& image : container) {
      if (image.is_ptx) library.cuda_major = std::max(library.cuda_major.value_or(0), cuda_major_of_isa(image.ptx_isa));
    }
  }
}

}  // namespace

std::set<Architecture> Library::sass() const { return architectures(containers, false); }
std::set<Architecture> Library::ptx() const { return architectures(containers, true); }

Library read_library(const std::string& path) {
  return read_library(path, [&] { return open_file(path); });
}

Library read_library(const std::string& path, const std::function<std::unique_ptr<ByteSource>()>& open) {
  try {
    Library library{.path = path};
    read_into(library, *open());
    return library;
  } catch (const Error& error) {
    return {.path = path, .damage = error.what()};
  }
}

bool is_optional_library(std::string_view path) {
  constexpr std::array kMarks = {"flashattn", "flash_attn", "flashmask", "cusparseLt",     "cufile",
                                 "nvshmem",   "nccl_ep",    "deep_ep",   "profiler_plugin"};
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return std::ranges::any_of(kMarks, [&](const char* mark) { return name.find(mark) != std::string_view::npos; });
}

}  // namespace stoker::binaries
