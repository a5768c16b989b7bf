#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/base/error.h"

// What an index holds. docs/reference/formats.md specifies its bytes.
namespace stoker::dataset {

static_assert(std::endian::native == std::endian::little);

inline constexpr std::string_view kIndexMagic = "STOKERIX";
inline constexpr std::uint32_t kIndexVersion = 2;
inline constexpr std::uint64_t kEntriesInBlock = 32;
inline constexpr std::size_t kMaxNameBytes = 4096;

class DamagedIndex : public Error {
 public:
  using Error::Error;
};

enum class Kind : std::uint32_t { kFolder, kList, kShards };

// What `Entry::label` means.
enum class Labels {
  kNone,      // Nothing; it is -1.
  kClasses,   // A place in `About::classes`.
  kIntegers,  // Itself.
  kReals,     // The bits of a double.
  kMember,    // The offset in the shard of a member that holds the label.
};

// One sample.
struct Entry {
  std::string name;  // A path from the dataset's root, or a member of a shard.
  std::int64_t label = -1;

  // The rest is for shards only.
  std::uint64_t shard = 0;  // A place in `About::sources`.
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::uint64_t label_size = 0;
  std::optional<std::uint64_t> checksum;
  std::string origin;  // The file that was packed, if known.

  bool operator==(const Entry&) const = default;
};

// What lies among the samples, and is none.
struct LeftOut {
  // Stored as numbers.
  enum Reason : std::uint8_t {
    kStrayFolder,
    kAppleDouble,
    kUnreadableFolder,
    kDeadLink,
    kOtherFormat,
    kOutsideClasses,
    kNoImage,
    kLinkInTar,
    kHiddenInTar,
    kFurtherImage,
    kWithoutImage,
    kReplaced,
    kReasons
  } reason;
  std::string name;  // The first, in sorted order.
  std::uint64_t count = 1;
};

// All that is not about one sample.
struct About {
  struct Named {
    std::string name;
    std::uint64_t number = 0;
    bool operator==(const Named&) const = default;
  };

  Labels labels = Labels::kNone;
  std::string label_member;         // For Labels::kMember, its extension.
  std::uint64_t integer_bound = 0;  // For Labels::kIntegers, one more than the largest.
  std::uint64_t pack_stamp = 0;     // Tells `stoker pack` whether its job and its files are still the same.
  std::vector<Named> classes;       // With the number of samples of each.
  // The folders, list or shards that were read, with their stamps; beside packed shards, with their sizes.
  std::vector<Named> sources;
  std::vector<LeftOut> left_out;  // A row for each stray folder, and one for each other reason.
};

struct IndexHeader {
  std::array<char, 8> magic;
  std::uint32_t version;
  Kind kind;
  std::uint64_t count;
  std::uint64_t table_offset;
  std::uint64_t file_size;
  std::uint64_t fingerprint;  // Equal for two indexes with the same entries.
  std::uint64_t about_checksum;
  std::uint64_t checksum;  // Of the fields above.
};
static_assert(sizeof(IndexHeader) == 64);

struct BlockRow {
  std::uint64_t end_offset;
  std::uint64_t checksum;
};

template <typename Plain>
std::string_view bytes_of(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

}  // namespace stoker::dataset
