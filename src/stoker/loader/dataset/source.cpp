#include "stoker/loader/dataset/source.h"

#include <malloc.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "stoker/base/parallel.h"
#include "stoker/loader/dataset/descriptors.h"
#include "stoker/loader/dataset/file_reader.h"
#include "stoker/loader/dataset/index/index_cache.h"
#include "stoker/loader/dataset/index/stamp.h"
#include "stoker/loader/dataset/left_out.h"
#include "stoker/loader/dataset/lists/list_file.h"
#include "stoker/loader/dataset/shards/shard_paths.h"

namespace stoker::dataset {
namespace {

namespace fs = std::filesystem;

std::string real_path(const std::string& path) {
  std::error_code failed;
  if (fs::is_other(path, failed)) throw Error("cannot index {}: it is a pipe or a device; save it as a file", path);
  std::string real = fs::canonical(path, failed);
  if (failed) fail_on_file("open", path, failed.value());
  return real;
}

std::string key_of(const Source& source) {
  std::string key = std::to_string(static_cast<int>(source.kind));
  const auto add = [&](const std::vector<std::string>& parts) {
    for (const std::string& part : parts) key.append(1, '\0').append(part);
    key += '\1';
  };
  std::error_code failed;
  for (const std::string& path : source.paths) add({fs::weakly_canonical(fs::absolute(path, failed), failed)});
  if (source.kind == Kind::kFolder) {
    add(source.folder.extensions);
    if (source.folder.keeps_strays) key += "strays";
  }
  if (source.kind == Kind::kShards) add({source.shards.image, source.shards.label, source.shards.duplicates});
  if (source.kind == Kind::kList) {
    const ListOptions& list = source.list;
    // Which files exist can decide how a list is read.
    add({fs::canonical(source.root.empty() ? "." : source.root, failed), list.delimiter, list.path_column,
         list.label_column, list.labels, list.encoding, list.decimal, std::to_string(list.skip_lines), list.extension});
    add(list.classes);
  }
  return key;
}

std::vector<About::Named> stamped(const std::vector<std::string>& paths) {
  std::vector<About::Named> sources;
  for (const std::string& path : paths) {
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0) fail_on_file("read", path, errno);
    sources.push_back({path, settled_stamp(status)});
  }
  return sources;
}

// One look at each folder, list or shard, and none at a sample.
bool is_fresh(const Index& index, const std::string& base, std::uint64_t asked, Progress& progress) {
  constexpr std::size_t kLooksInTurn = 256;
  const std::vector<About::Named>& sources = index.about().sources;
  std::atomic<bool> fresh = true;
  const auto look = [&](std::size_t turn, const Stop&) {
    for (std::size_t place = turn * kLooksInTurn; place < std::min(sources.size(), (turn + 1) * kLooksInTurn) && fresh;
         ++place) {
      const auto& [name, stamp] = sources[place];
      if (!still_holds(stamp, join_path(base, name), asked)) fresh = false;
    }
  };
  for_each_number(sources.size() / kLooksInTurn + 1, kStorageThreads, look, [&] { progress.poll(); });
  return fresh;
}

// The index beside packed shards, unless they may have been edited since.
std::unique_ptr<Index> packed_index(const Source& source, const std::vector<std::string>& shards, const Reuse& reuse,
                                    Progress& progress) {
  const std::string path = join_path(source.paths[0], kPackedIndexName);
  if (source.paths.size() > 1 || !source.shards.image.empty() || !source.shards.label.empty() ||
      !speaks_for(path, shards[0])) {
    return nullptr;
  }
  try {
    std::unique_ptr<Index> index = Index::open(path);
    if (index->kind() != Kind::kShards) throw DamagedIndex("{} is no index of shards", path);
    if (reuse.when != Reuse::kIfFresh) index->verify();
    const std::vector<About::Named>& listed = index->about().sources;
    for (const About::Named& shard : listed) {
      const std::string wanted = fs::absolute(fs::path(source.paths[0]) / shard.name);
      if (std::ranges::binary_search(shards, wanted)) continue;
      throw Error("the shard {} is missing; copy it again, or name the others with a pattern such as {}", wanted,
                  join_path(source.paths[0], "*.tar"));
    }
    const auto is_as_packed = [&](const About::Named& shard) {
      progress.poll();
      return is_untouched(join_path(source.paths[0], shard.name), shard.number, path);
    };
    const bool holds =
        listed.size() == shards.size() && reuse.when != Reuse::kNever && std::ranges::all_of(listed, is_as_packed);
    return holds ? std::move(index) : nullptr;
  } catch (const DamagedIndex& error) {
    progress.note(fmt::format("{}, so the shards are indexed afresh, without their checksums", error.what()));
    return nullptr;
  }
}

}  // namespace

Source source_at(const std::string& path) {
  std::error_code failed;
  Source shards{.kind = Kind::kShards, .paths = {path}, .root = path};
  if (!fs::is_directory(path, failed)) {
    const bool is_pattern = !fs::exists(path, failed) && path.find_first_of("{*") != std::string::npos;
    if (is_pattern || ends_in_any_case(path, ".tar")) return shards;
    return {.kind = Kind::kList, .paths = {path}, .root = fs::path(path).parent_path()};
  }
  // A folder of classes may still hold the tars that it was unpacked from.
  bool has_subfolder = false;
  for (fs::directory_iterator entry(path, failed), end; !has_subfolder && entry != end; entry.increment(failed)) {
    has_subfolder = entry->is_directory(failed) && !is_stray_folder(entry->path().filename().native());
  }
  throw_if_shortage(failed.value());
  const auto has = [&](std::string_view name) { return fs::exists(fs::path(path) / name, failed); };
  if (has(kPackedIndexName) || has(kUnfinishedName) || (!has_subfolder && !tars_in(path).empty())) return shards;
  return {.kind = Kind::kFolder, .paths = {path}, .root = path};
}

std::unique_ptr<Index> index_of(const Source& source, const Reuse& reuse, Progress& progress) {
  std::vector<std::string> shards;
  std::string base;
  if (source.kind == Kind::kShards) {
    shards = find_shards(source.paths);
    if (std::unique_ptr<Index> index = packed_index(source, shards, reuse, progress)) return index;
  } else {
    base = real_path(source.paths.at(0));
  }

  const std::uint64_t asked = time_stamp();
  const auto is_usable = [&](const Index& index) {
    if (reuse.when == Reuse::kNever) return false;
    if (reuse.when == Reuse::kIfFreshAndWhole) index.verify();
    if (index.fingerprint() == reuse.fingerprint) return true;
    if (!shards.empty() && !std::ranges::equal(index.about().sources, shards, {}, &About::Named::name)) return false;
    return is_fresh(index, base, asked, progress);
  };
  bool was_built = false;
  const auto build = [&](IndexWriter& writer) {
    was_built = true;
    if (source.kind == Kind::kFolder) return walk_folder(source.paths[0], source.folder, writer, progress);
    std::vector<About::Named> sources = stamped(source.kind == Kind::kList ? std::vector{base} : shards);
    About about = source.kind == Kind::kList ? read_list({source.paths[0], source.root, source.list}, writer, progress)
                                             : scan_shards(shards, source.shards, writer, progress);
    about.sources.insert(about.sources.begin(), sources.begin(), sources.end());
    return about;
  };
  std::unique_ptr<Index> index =
      cached_index({source.kind, key_of(source), is_usable, build, !source.is_small}, progress);
#ifdef __GLIBC__
  // The builder's memory would otherwise stay with the training process.
  if (was_built) ::malloc_trim(0);
#endif
  return index;
}

}  // namespace stoker::dataset
