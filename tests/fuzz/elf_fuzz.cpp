// A library with its fat binaries, judged for an old card and a new one; and the same bytes as a bare section of those.

#include "stoker/base/error.h"
#include "stoker/doctor/binaries/compatibility.h"
#include "support/memory_source.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace stoker;
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  binaries::Library library =
      binaries::read_library("lib.so", [&] { return std::make_unique<test::MemorySource>(bytes); });
  if (!library.damage.empty()) {
    try {
      test::MemorySource section(bytes);
      library = {.containers = binaries::read_fat_binaries(section, {0, size})};
    } catch (const Error&) {
      return 0;
    }
  }
  for (const binaries::Architecture& architecture : library.sass()) architecture.name();
  binaries::judge(library, binaries::Target{75, binaries::parse_version("470.57.02")});
  binaries::judge(library, binaries::Target{.capability = 120, .force_ptx = true});
  return 0;
}
