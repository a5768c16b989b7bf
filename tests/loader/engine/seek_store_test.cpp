#include "stoker/loader/dataset/seek/seek_store.h"

#include <gtest/gtest.h>

#include "stoker/base/checksum.h"
#include "stoker/base/error.h"
#include "stoker/base/file.h"
#include "stoker/loader/dataset/seek/seek_build.h"
#include "support/pictures.h"
#include "support/temp_dir.h"

namespace stoker::dataset {
namespace {

std::string text_of(codec::Bytes bytes) { return {bytes.begin(), bytes.end()}; }

class SeekStoreTest : public testing::Test {
 protected:
  void write_numbers(int count) const {
    SeekStoreWriter writer(path, 0600);
    for (int number = 0; number < count; ++number) {
      writer.add(checksum(std::to_string(number)), test::bytes_of(std::to_string(number)));
    }
    writer.finish();
  }

  test::TempDir dir;
  std::string path = dir.path() + "/store.seek";
  Scratch memory;
  Progress progress;
};

TEST_F(SeekStoreTest, FindsEveryTableAndNoOther) {
  for (const int count : {0, 1, 20000}) {
    write_numbers(count);
    const SeekStore store = SeekStore::open(path).value();
    for (int number = 0; number < count + 100; ++number) {
      const std::string name = std::to_string(number);
      ASSERT_EQ(text_of(store.find(checksum(name), memory)), number < count ? name : "");
    }
  }
}

TEST_F(SeekStoreTest, DamageAnywhereCostsTablesButNeverGivesAWrongOne) {
  write_numbers(12);
  const std::string whole = try_read_file(path).value();
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] ^= 9;
    for (const std::string& damaged : {flipped, whole.substr(0, at)}) {
      const std::optional<SeekStore> store = SeekStore::open(dir.write(std::to_string(at), damaged));
      for (int number = 0; store && number < 12; ++number) {
        const std::string found = text_of(store->find(checksum(std::to_string(number)), memory));
        ASSERT_TRUE(found.empty() || found == std::to_string(number)) << at;
      }
    }
  }
}

TEST_F(SeekStoreTest, IsAtMostTwoPercentOfItsImagesAndPassesOverOtherFiles) {
  std::vector<Location> files{{dir.write("text", std::string(9000, 'x'))}, {dir.path() + "/missing"}};
  for (int number = 0; number < 10; ++number) {
    files.push_back({dir.write(std::to_string(number), test::noisy_jpeg({160, 100 + number}, number))});
  }
  const SeekTotals totals =
      build_seek_store(path, 0600, files.size(), [&](std::uint64_t at) { return files[at]; }, progress);
  EXPECT_EQ(totals.tables, 10U);
  EXPECT_EQ(totals.store_bytes, std::filesystem::file_size(path));
  EXPECT_LE(totals.store_bytes * 50, totals.image_bytes - 9000);
  EXPECT_FALSE(SeekStore::open(path)->find(checksum(try_read_file(files[5].path).value()), memory).empty());
}

TEST_F(SeekStoreTest, AStrangersStoreIsPassedOver) {
  constexpr uid_t kStranger = 54321;
  write_numbers(1);
  if (::chown(path.c_str(), kStranger, 0) != 0) GTEST_SKIP() << "only root can give a file away";
  EXPECT_FALSE(SeekStore::open(path));
  EXPECT_TRUE(SeekStore::open(path, kStranger));
}

TEST_F(SeekStoreTest, AFailedBuildLeavesTheEarlierStoreAndNothingElse) {
  write_numbers(1);
  const auto refuse = [](std::uint64_t) -> Location { throw Error("refused"); };
  EXPECT_THROW(build_seek_store(path, 0600, 5, refuse, progress), Error);
  EXPECT_EQ(text_of(SeekStore::open(path)->find(checksum("0"), memory)), "0");
  EXPECT_FALSE(std::filesystem::exists(path + ".tmp"));
}

}  // namespace
}  // namespace stoker::dataset
