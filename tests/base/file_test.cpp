#include "stoker/base/file.h"

#include <gmock/gmock.h>

#include "stoker/base/error.h"
#include "support/temp_dir.h"

namespace stoker {
namespace {

TEST(File, ReadsUpToTheLimit) {
  const test::TempDir dir;
  const std::string path = dir.write("a", std::string(40000, 'x'));
  EXPECT_EQ(try_read_file(path)->size(), 40000U);
  EXPECT_EQ(try_read_file(path, 3), "xxx");
  EXPECT_EQ(try_read_file(dir.path() + "/missing"), std::nullopt);
}

TEST(File, ReplacesTheTargetOfALinkAndLeavesNothingBehind) {
  const test::TempDir dir;
  const std::string path = dir.write("a", "old");
  std::filesystem::create_symlink(path, dir.path() + "/link");
  write_file_atomically(dir.path() + "/link", "new");
  EXPECT_EQ(try_read_file(path), "new");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(dir.path()), {}), 2);
}

TEST(File, ANewFileIsPrivateAndAReplacedOneKeepsItsMode) {
  namespace fs = std::filesystem;
  const test::TempDir dir;
  const std::string path = dir.path() + "/report";
  write_file_atomically(path, "first");
  EXPECT_EQ(fs::status(path).permissions(), fs::perms{0600});
  for (const fs::perms mode : {fs::perms{0400}, fs::perms{0640}, fs::perms{0644}}) {
    fs::permissions(path, mode);
    write_file_atomically(path, "next");
    EXPECT_EQ(fs::status(path).permissions(), mode);
  }
}

TEST(File, AFailedWriteNamesTheFileAndTheCause) {
  EXPECT_THAT([] { write_file_atomically("/dev/full", "x"); },
              testing::ThrowsMessage<FileError>(testing::HasSubstr("/dev/full: No space left")));
}

}  // namespace
}  // namespace stoker
