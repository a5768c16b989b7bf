#include "stoker/loader/dataset/index/index.h"

#include <gmock/gmock.h>

#include <filesystem>

#include "stoker/loader/dataset/dataset.h"
#include "stoker/loader/dataset/shards/pack.h"
#include "support/memory_file.h"
#include "support/temp_dir.h"

namespace stoker::dataset {
namespace {

std::vector<Entry> entries_of(const Index& index) {
  std::vector<Entry> entries;
  index.visit(0, index.size(), [&](const Entry& entry) { entries.push_back(entry); });
  return entries;
}

std::vector<Entry> some_entries(std::uint64_t count) {
  std::vector<Entry> entries;
  entries.reserve(count);
  for (std::uint64_t row = 0; row < count; ++row) {
    entries.push_back({.name = fmt::format("{}/{}.jpg", row / 9, row * row),
                       .label = static_cast<std::int64_t>((row << 57) - 2),
                       .offset = row << 40,
                       .size = row,
                       .checksum = row % 3 == 0 ? std::nullopt : std::optional(~row),
                       .origin = std::string(row % 5, 'x')});
  }
  return entries;
}

std::string written(const std::vector<Entry>& entries) {
  const test::MemoryFile file;
  IndexWriter writer(file.fd(), "index", Kind::kShards);
  for (const Entry& entry : entries) writer.add(entry);
  writer.finish({.sources = {{"a.tar", 1024}}});
  return *try_read_file(file.path());
}

TEST(Index, GivesBackWhatWasWritten) {
  for (const std::uint64_t count : {0, 1, 31, 32, 33, 20'000}) {
    const std::vector<Entry> entries = some_entries(count);
    const Index index(test::MemoryFile(written(entries)).fd(), "index");
    EXPECT_TRUE(entries_of(index) == entries);
    for (std::uint64_t row = 0; row < count; row += 31) EXPECT_TRUE(index.at(row) == entries[row]);
    EXPECT_THROW(index.at(count), Error);
  }
}

TEST(Index, NoticesAChangeToAnyByte) {
  const std::string whole = written(some_entries(40));
  for (std::size_t place = 0; place < whole.size(); ++place) {
    std::string changed = whole;
    changed[place] ^= 1;
    EXPECT_THROW(Index(test::MemoryFile(changed).fd(), "index"), DamagedIndex) << place;
    EXPECT_THROW(Index(test::MemoryFile(whole.substr(0, place)).fd(), "index"), DamagedIndex) << place;
  }
}

TEST(Index, OpensTheSamplesOfVersion1) {
  const auto folder = Index::open(STOKER_SAMPLES "/folder_v1.index");
  EXPECT_EQ(folder->kind(), Kind::kFolder);
  EXPECT_TRUE(entries_of(*folder) == (std::vector<Entry>{{"cat/a.jpg", 0}, {"dog/b.png", 1}}));
  EXPECT_TRUE(folder->about().classes == (std::vector<About::Named>{{"cat", 1}, {"dog", 1}}));
  const auto list = Index::open(STOKER_SAMPLES "/list_v1.index");
  EXPECT_EQ(list->about().labels, Labels::kIntegers);
  EXPECT_TRUE(entries_of(*list) == (std::vector<Entry>{{"cat/a.jpg", 300}, {"dog/b.png", -1}}));
}

TEST(Index, OpensTheSampleOfVersion2) {
  const auto folder = Index::open(STOKER_SAMPLES "/folder_v2.index");
  EXPECT_TRUE(entries_of(*folder) == (std::vector<Entry>{{" cat\n/a.jpg", 0}, {"dog/b.png", 1}}));
  ASSERT_EQ(folder->about().left_out.size(), 1U);
  EXPECT_EQ(folder->about().left_out[0].reason, LeftOut::kStrayFolder);
  EXPECT_EQ(folder->about().left_out[0].name, ".ipynb_checkpoints");
}

// For the sanitizers: every part that has threads.
TEST(Dataset, PackedShardsHoldTheFilesOfAFolder) {
  const test::TempDir scratch;
  ::setenv("STOKER_CACHE", (scratch.path() + "/cache").c_str(), 1);
  for (int number = 0; number < 200; ++number) {
    scratch.write(fmt::format("in/{}/{}/{}.jpg", number % 7, number % 3, number),
                  std::string(number * 13, 'a' + number % 26));
  }
  Progress unseen;
  const Dataset folder(source_at(scratch.path() + "/in"), {}, unseen);
  EXPECT_GT(pack(folder, scratch.path() + "/out", {.shard_bytes = 100'000}, unseen).shards, 3U);
  for (const char* path : {"/out", "/out/*.tar"}) {
    const Dataset shards(source_at(scratch.path() + path), {}, unseen);
    ASSERT_EQ(shards.size(), 200U);
    FileReader reader;
    Scratch memory;
    for (std::uint64_t row = 0; row < shards.size(); ++row) {
      const auto bytes = reader.read(shards.location(row), memory);
      ASSERT_TRUE(bytes && shards.at(row).checksum);
      EXPECT_EQ(std::string(bytes->begin(), bytes->end()), *try_read_file(folder.location(row).path));
      EXPECT_EQ(shards.at(row).label, folder.at(row).label);
    }
  }
}

}  // namespace
}  // namespace stoker::dataset
