#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace stoker::dataset {

// What `stoker pack` writes beside its shards, and its working folder until it has finished.
inline constexpr std::string_view kPackedIndexName = "stoker.index";
inline constexpr std::string_view kUnfinishedName = ".stoker-pack";

// The names of the tar files in a folder, sorted.
std::vector<std::string> tars_in(const std::string& folder);

// Whether a file beside a shard may speak for it: a regular one, of the shard's owner, of this user or of root. In a
// shared folder, anybody could have put one there.
bool speaks_for(const std::string& file, const std::string& shard);

// Gives packed shards times by which `is_untouched` knows them, if the file system allows it.
void mark_as_packed(const std::vector<std::string>& shards, const std::string& index);

// Whether a shard is surely as it was when the index beside it was written.
bool is_untouched(const std::string& shard, std::uint64_t bytes, const std::string& index);

// The absolute paths of shards. Each pattern is a tar, a folder of them, or has braces ("a-{000..127}.tar",
// "{a,b}.tar") or wildcards. Throws Error for one that gives none.
std::vector<std::string> find_shards(const std::vector<std::string>& patterns);

}  // namespace stoker::dataset
