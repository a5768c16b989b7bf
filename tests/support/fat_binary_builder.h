#pragma once

#include <elf.h>

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

// Libraries made byte by byte, for tests that must run without nvcc.
namespace stoker::test {

struct ImageSpec {
  std::uint16_t kind = 0;
  std::uint32_t architecture = 0;
  std::uint64_t flags = 0;
  int isa = 0;
  std::uint64_t unpacked_bytes = 10'000;
};

inline constexpr std::uint64_t kLz4 = 0x2000;
inline constexpr std::uint64_t kZstd = 0x8000;
inline constexpr std::uint64_t kSuffixA = 0x100000;
inline constexpr std::uint64_t kSuffixF = 0x200000;

inline ImageSpec sass(std::uint32_t architecture, std::uint64_t flags = 0) { return {2, architecture, flags | kLz4}; }
inline ImageSpec ptx(std::uint32_t architecture, int isa, std::uint64_t flags = 0) {
  return {1, architecture, flags | kLz4, isa};
}

template <typename Plain>
void put(std::string& bytes, std::size_t offset, Plain value) {
  std::memcpy(bytes.data() + offset, &value, sizeof value);
}

// `copies` containers, each of these images.
inline std::string containers(const std::vector<ImageSpec>& images, int copies = 1) {
  std::string container(16, '\0');
  for (const ImageSpec& image : images) {
    std::string entry(72 + 8, '\0');
    put(entry, 0x00, image.kind);
    put<std::uint32_t>(entry, 0x04, 72);
    put<std::uint64_t>(entry, 0x08, 8);
    put<std::uint16_t>(entry, 0x18, image.isa % 10);
    put<std::uint16_t>(entry, 0x1A, image.isa / 10);
    put(entry, 0x1C, image.architecture);
    put(entry, 0x28, image.flags);
    put(entry, 0x38, image.unpacked_bytes);
    container += entry;
  }
  put<std::uint32_t>(container, 0, 0xBA55ED50);
  put<std::uint16_t>(container, 4, 1);
  put<std::uint16_t>(container, 6, 16);
  put<std::uint64_t>(container, 8, container.size() - 16);
  std::string all;
  for (int i = 0; i < copies; ++i) all += container;
  return all;
}

// An ELF file with these bytes as its .nv_fatbin, or without that section if there are none.
inline std::string elf_library(const std::string& fat_binaries, const std::string& soname = "",
                               const std::string& needed = "") {
  std::string names = std::string("\0.nv_fatbin\0", 12) + soname + '\0' + needed + '\0';
  std::string dynamic(2 * sizeof(Elf64_Dyn), '\0');
  put(dynamic, 0, Elf64_Dyn{DT_SONAME, {12}});
  put(dynamic, sizeof(Elf64_Dyn), Elf64_Dyn{DT_NEEDED, {13 + soname.size()}});

  std::string file(sizeof(Elf64_Ehdr), '\0');
  std::string table(sizeof(Elf64_Shdr), '\0');
  const auto add_section = [&](Elf64_Word name, Elf64_Word type, const std::string& bytes) {
    table.append(sizeof(Elf64_Shdr), '\0');
    put(table, table.size() - sizeof(Elf64_Shdr),
        Elf64_Shdr{.sh_name = name, .sh_type = type, .sh_offset = file.size(), .sh_size = bytes.size(), .sh_link = 1});
    file += bytes;
  };
  add_section(0, SHT_STRTAB, names);
  add_section(0, SHT_DYNAMIC, dynamic);
  if (!fat_binaries.empty()) add_section(1, SHT_PROGBITS, fat_binaries);
  put(file, 0,
      Elf64_Ehdr{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB},
                 .e_shoff = file.size(),
                 .e_shentsize = sizeof(Elf64_Shdr),
                 .e_shnum = static_cast<Elf64_Half>(table.size() / sizeof(Elf64_Shdr)),
                 .e_shstrndx = 1});
  return file + table;
}

}  // namespace stoker::test
