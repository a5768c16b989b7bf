// A wheel, with each member read as a library.

#include "stoker/doctor/binaries/zip.h"

#include "stoker/base/error.h"
#include "stoker/doctor/binaries/library.h"
#include "support/memory_source.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace stoker;
  try {
    const binaries::ZipArchive wheel(
        std::make_shared<test::MemorySource>(std::string(reinterpret_cast<const char*>(data), size)));
    for (const auto& member : wheel.members()) binaries::read_library(member.name, [&] { return wheel.open(member); });
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
