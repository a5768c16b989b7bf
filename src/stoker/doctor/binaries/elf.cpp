#include "stoker/doctor/binaries/elf.h"

#include <elf.h>

#include <algorithm>

#include "stoker/base/error.h"

namespace stoker::binaries {
namespace {

constexpr std::uint64_t kMostSections = 1 << 20;
constexpr std::uint64_t kMostNameTableBytes = std::uint64_t{64} << 20;
constexpr std::uint64_t kMostDynamicEntries = 4096;
constexpr std::uint64_t kLongestLibraryName = 256;

template <typename Plain>
std::vector<Plain> read_array(ByteSource& file, std::uint64_t offset, std::uint64_t count, std::string_view what) {
  const std::string bytes = file.read(offset, count * sizeof(Plain), what);
  std::vector<Plain> items(count);
  std::ranges::copy(bytes, reinterpret_cast<char*>(items.data()));
  return items;
}

Elf64_Ehdr read_header(ByteSource& file) {
  if (file.size() < SELFMAG || file.read(0, SELFMAG, "its header") != ELFMAG) throw Error("it is not an ELF file");
  const auto header = file.read_as<Elf64_Ehdr>(0, "its header");
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB) {
    throw Error("it is for a 32-bit or big-endian machine");
  }
  if (header.e_machine == EM_CUDA) throw Error("it is a bare cubin, not a library");
  if (header.e_shoff == 0) throw Error("it has no table of sections in which to find GPU code");
  if (header.e_shentsize != sizeof(Elf64_Shdr)) throw Error("its table of sections is corrupt");
  return header;
}

// The table of symbol names can be a hundred megabytes, so only the few wanted are read, in the file's order.
void read_dynamic(ByteSource& file, const Elf64_Shdr& dynamic, const Elf64_Shdr& strings, ElfFile& elf) {
  const std::uint64_t count = std::min(dynamic.sh_size / sizeof(Elf64_Dyn), kMostDynamicEntries);
  auto entries = read_array<Elf64_Dyn>(file, dynamic.sh_offset, count, "its dynamic section");
  std::erase_if(entries, [](const Elf64_Dyn& entry) { return entry.d_tag != DT_NEEDED && entry.d_tag != DT_SONAME; });
  std::ranges::sort(entries, {}, [](const Elf64_Dyn& entry) { return entry.d_un.d_val; });
  if (entries.empty()) return;

  file.require(strings.sh_offset, strings.sh_size, "its table of names");
  std::string window;
  std::uint64_t window_start = 0;
  for (const Elf64_Dyn& entry : entries) {
    const std::uint64_t start = entry.d_un.d_val;
    if (start >= strings.sh_size) throw Error("its dynamic section is corrupt");
    if (std::min(start + kLongestLibraryName, strings.sh_size) > window_start + window.size()) {
      window_start = start;
      window = file.read(strings.sh_offset + start, std::min<std::uint64_t>(4096, strings.sh_size - start), "a name");
    }
    std::string name = window.substr(start - window_start, kLongestLibraryName);
    name.erase(std::min(name.find('\0'), name.size()));
    (entry.d_tag == DT_SONAME ? elf.soname : elf.needed.emplace_back()) = std::move(name);
  }
}

}  // namespace

ElfFile read_elf(ByteSource& file) {
  const Elf64_Ehdr header = read_header(file);
  // Numbers too large for the header are kept in the first section.
  const auto first = file.read_as<Elf64_Shdr>(header.e_shoff, "its table of sections");
  const std::uint64_t count = header.e_shnum != 0 ? header.e_shnum : first.sh_size;
  const std::uint64_t names_index = header.e_shstrndx != SHN_XINDEX ? header.e_shstrndx : first.sh_link;
  if (count > kMostSections || names_index >= count) throw Error("its table of sections is corrupt");
  const auto sections = read_array<Elf64_Shdr>(file, header.e_shoff, count, "its table of sections");
  const Elf64_Shdr& name_table = sections[names_index];
  if (name_table.sh_size > kMostNameTableBytes) throw Error("its table of section names is corrupt");
  const std::string names = file.read(name_table.sh_offset, name_table.sh_size, "its table of section names");

  const auto find = [&](std::string_view name) -> std::optional<Extent> {
    for (const Elf64_Shdr& section : sections) {
      if (section.sh_type == SHT_NOBITS || section.sh_name >= names.size()) continue;
      if (names.compare(section.sh_name, name.size(), name) == 0 && names[section.sh_name + name.size()] == '\0') {
        return Extent{section.sh_offset, section.sh_size};
      }
    }
    return std::nullopt;
  };
  ElfFile elf;
  // Relocatable code is only input for the device linker, whose output, if it has run, is in the first section.
  elf.fat_binaries = find(".nv_fatbin");
  if (!elf.fat_binaries) elf.fat_binaries = find("__nv_relfatbin");
  const auto dynamic = std::ranges::find(sections, Elf64_Word{SHT_DYNAMIC}, &Elf64_Shdr::sh_type);
  if (dynamic != sections.end() && dynamic->sh_link < count)
    read_dynamic(file, *dynamic, sections[dynamic->sh_link], elf);
  return elf;
}

}  // namespace stoker::binaries
