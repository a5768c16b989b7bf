#include "stoker/doctor/binaries/library.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <random>

#include "support/fat_binary_builder.h"
#include "support/memory_source.h"
#include "support/temp_dir.h"

namespace stoker::binaries {
namespace {

using test::containers;
using test::elf_library;
using test::ptx;
using test::sass;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Library read_bytes(const std::string& bytes) {
  return read_library("lib.so", [&] { return std::make_unique<test::MemorySource>(bytes); });
}

TEST(Library, ListsItsArchitectures) {
  const std::string padding(24, '\0');
  const std::string first =
      containers({sass(80), sass(90, test::kSuffixA), ptx(80, 78), {.kind = 8, .architecture = 50}});
  const Library library =
      read_bytes(elf_library(first + padding + containers({sass(100, test::kSuffixF)}) + padding, "libk.so.1"));
  EXPECT_EQ(library.damage, "");
  EXPECT_EQ(library.soname, "libk.so.1");
  EXPECT_THAT(library.sass(), ElementsAre(Architecture{80}, Architecture{90, 'a'}, Architecture{100, 'f'}));
  EXPECT_THAT(library.ptx(), ElementsAre(Architecture{80}));
  EXPECT_EQ(library.containers.size(), 2U);
}

TEST(Library, KnowsItsCudaFromItsRuntimeOrItsPtx) {
  EXPECT_EQ(read_bytes(elf_library(containers({ptx(70, 65)}))).cuda_major, 10);
  EXPECT_EQ(read_bytes(elf_library(containers({sass(80)}), "", "libcudart-d0da41ae.so.11.0")).cuda_major, 11);
  EXPECT_EQ(read_bytes(elf_library(containers({sass(80)}), "", "libc.so.6")).cuda_major, std::nullopt);
}

TEST(Library, IgnoresContainersWithNoKernels) {
  test::ImageSpec empty = sass(75);
  empty.unpacked_bytes = 1896;
  EXPECT_THAT(read_bytes(elf_library(containers({empty}))).containers, IsEmpty());
}

TEST(Library, ReadsARealExecutableAsHostCode) {
  const Library library = read_library("/proc/self/exe");
  EXPECT_EQ(library.damage, "");
  EXPECT_THAT(library.containers, IsEmpty());
}

TEST(Library, SaysWhatIsWrongWithAFile) {
  std::string narrow = elf_library("");
  narrow[EI_CLASS] = ELFCLASS32;
  EXPECT_THAT(read_bytes(narrow).damage, HasSubstr("32-bit"));
  EXPECT_THAT(read_bytes("MZ, a Windows library").damage, HasSubstr("not an ELF file"));
  EXPECT_THAT(read_bytes(elf_library("this is no fat binary")).damage, HasSubstr("unknown format"));
  EXPECT_THAT(read_library("/no/such/file").damage, HasSubstr("No such file"));

  const test::TempDir folder;
  ASSERT_EQ(::mkfifo((folder.path() + "/pipe").c_str(), 0600), 0);
  EXPECT_THAT(read_library(folder.path() + "/pipe").damage, HasSubstr("not a regular file"));
}

TEST(Library, EveryTruncationIsNoticed) {
  const std::string whole = elf_library(containers({sass(80), ptx(80, 78)}, 2));
  for (std::size_t length = 0; length < whole.size(); ++length) {
    EXPECT_NE(read_bytes(whole.substr(0, length)).damage, "") << length;
  }
}

TEST(Library, CorruptionIsReportedOrHarmless) {
  const std::string whole = elf_library(containers({sass(80), ptx(80, 78)}, 3), "libk.so.1", "libcudart.so.12");
  std::mt19937 random(1);
  int noticed = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string bytes = whole;
    for (int i = 0; i < 4; ++i) bytes[random() % bytes.size()] = static_cast<char>(round % 2 == 0 ? random() : 0xFF);
    const Library library = read_bytes(bytes);
    EXPECT_LE(library.containers.size(), library.damage.empty() ? 3U : 0U);
    noticed += library.damage.empty() ? 0 : 1;
  }
  EXPECT_GT(noticed, 5000);
}

}  // namespace
}  // namespace stoker::binaries
