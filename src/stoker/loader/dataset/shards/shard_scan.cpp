#include "stoker/loader/dataset/shards/shard_scan.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <set>

#include "stoker/loader/dataset/class_names.h"
#include "stoker/loader/dataset/file_reader.h"
#include "stoker/loader/dataset/index/index.h"
#include "stoker/loader/dataset/left_out.h"
#include "stoker/loader/dataset/names.h"
#include "stoker/loader/dataset/shards/shard_paths.h"
#include "stoker/loader/dataset/shards/shard_samples.h"

namespace stoker::dataset {
namespace {

namespace fs = std::filesystem;

// In order of preference.
constexpr std::array<std::string_view, 6> kLabelMembers = {"cls", "cls2", "class", "txt", "json", "label"};
constexpr std::string_view kNoLabelAdvice = R"(read no labels with label="none" (--label-member))";

std::string plain_extension(std::string_view option) {
  return lower_case(option.substr(option.starts_with('.') ? 1 : 0));
}

std::string_view folder_of(std::string_view name) {
  const std::string_view path = name.substr(0, name.rfind('/') + 1);
  return path == "./" ? "" : path.substr(0, path.size() - 1);
}

// For label="folder". A tar without folders is one class, as ImageNet's are.
std::string class_of(const Member& image, const fs::path& shard) {
  const std::string_view folder = folder_of(image.name);
  return folder.empty() ? shard.stem().native() : std::string(folder.substr(folder.rfind('/') + 1));
}

// Reads a few side by side, and visits them in order.
void for_each_shard(const std::vector<std::string>& paths, const ShardOptions& options, Progress& progress,
                    const std::function<void(const std::string&, const Shard&)>& visitor) {
  std::uint64_t samples = 0;
  for (std::size_t first = 0; first < paths.size(); first += kStorageThreads) {
    std::vector<Shard> group(std::min<std::size_t>(kStorageThreads, paths.size() - first));
    const auto update = [&] {
      progress.update(samples, static_cast<double>(first) / static_cast<double>(paths.size()));
    };
    for_each_number(
        group.size(), kStorageThreads,
        [&](std::size_t place, const Stop& stop) { read_shard(paths[first + place], options, group[place], stop); },
        update);
    for (std::size_t place = 0; place < group.size(); ++place) {
      visitor(paths[first + place], group[place]);
      samples += group[place].samples.size();
    }
    update();
  }
}

// Turns the samples of one shard after another into entries.
class Scan {
 public:
  Scan(const ShardOptions& options, IndexWriter& writer) : options_(options), label_(options.label), writer_(writer) {}

  void number_folders(const std::set<std::string>& folders) {
    std::vector<std::string_view> names(folders.begin(), folders.end());
    sort_as_python(names);
    for (const std::string_view name : names) {
      numbers_.emplace(name, about_.classes.size());
      about_.classes.push_back({std::string(name)});
    }
    about_.labels = Labels::kClasses;
  }

  void add(const std::string& path, const Shard& shard) {
    const std::map<std::uint64_t, Entry> packed = packed_entries(path, shard.bytes);
    for (const Sample& sample : shard.samples) {
      const Member& image = *sample.image;
      if (writer_.size() == 0) choose_label(sample, path);
      if (label_.empty()) refuse_unread_labels(sample, shard, path);
      Entry entry{.name = image.name, .shard = shards_, .offset = image.offset, .size = image.size};
      set_label(sample, path, entry);
      if (const auto found = packed.find(entry.offset); found != packed.end() && found->second.name == entry.name) {
        entry.checksum = found->second.checksum;
        entry.origin = found->second.origin;
      }
      writer_.add(entry);
    }
    for (const LeftOut& each : shard.left_out) tally(about_.left_out, each);
    ++shards_;
  }

  About finish(const std::vector<std::string>& shards) {
    if (writer_.size() == 0) {
      const std::string left_out = describe_left_out(about_.left_out, "it", true);
      throw Error(
          "no member of {} ends in {}; name the images' extension with image= (--image-member), or unpack the tars "
          "that it holds{}",
          shards[0], options_.image.empty() ? "an image's extension" : "." + options_.image,
          left_out.empty() ? "" : "; " + left_out);
    }
    if (about_.labels != Labels::kIntegers) return std::move(about_);
    find_classes(shards);
    if (about_.classes.size() < about_.integer_bound) about_.classes.clear();
    return std::move(about_);
  }

 private:
  // Folders that were packed apart may give one number to different classes.
  void find_classes(const std::vector<std::string>& shards) {
    std::string first;
    std::set<fs::path> seen;
    for (const std::string& shard : shards) {
      const fs::path folder = fs::path(shard).parent_path();
      if (!seen.insert(folder).second) continue;
      const std::string path = folder / (speaks_for(folder / kClassesName, shard) ? kClassesName : kEscapedClassesName);
      if (!speaks_for(path, shard)) continue;
      std::vector<About::Named> classes;
      for (std::string& name : read_packed_classes(path)) classes.push_back({std::move(name)});
      if (first.empty()) {
        first = path;
        about_.classes = std::move(classes);
      } else if (classes != about_.classes) {
        throw Error(
            "{} and {} differ, so one label would mean two classes; pack the images from one list, or from lists with "
            "the same --classes",
            first, path);
      }
    }
  }

  void choose_label(const Sample& first, const std::string& path) {
    first_name_ = first.image->name;
    first_path_ = path;
    if (label_ == "none" || label_ == "folder") return;
    for (const std::string_view extension : kLabelMembers) {
      if (label_.empty() && first.find(extension) != nullptr) label_ = extension;
    }
    if (label_.empty()) return;
    const Member* member = first.find(label_);
    about_.labels = member != nullptr && member->number ? Labels::kIntegers : Labels::kMember;
    about_.label_member = label_;
  }

  // Every target would be -1, and that must not hide labels that are there.
  void refuse_unread_labels(const Sample& sample, const Shard& shard, const std::string& path) const {
    for (const std::string_view extension : kLabelMembers) {
      if (sample.find(extension) == nullptr) continue;
      throw Error("{} in the shard {} has no .{} beside it, though {} has; give it one, or {}", first_name_,
                  first_path_, extension, sample.image->name, kNoLabelAdvice);
    }
    for (const Member* other : sample.others) {
      if (has_image_extension(other->name)) continue;
      throw Error(R"({} in the shard {} may be a label; say that it is with label="{}", or {})", other->name, path,
                  other->extension.substr(other->extension.rfind('.') + 1), kNoLabelAdvice);
    }
    if (shard.table != nullptr) {
      throw Error(
          "{} in the shard {} may hold the labels, which are read only from a member beside each image; unpack the tar "
          "and `stoker pack` that list, or {}",
          shard.table->name, path, kNoLabelAdvice);
    }
    if (folder_of(sample.image->name) != folder_of(first_name_)) {
      throw Error(
          R"({} and {} in the shard {} have no labels but their folders; take those as classes with label="folder", or {})",
          first_name_, sample.image->name, path, kNoLabelAdvice);
    }
  }

  void set_label(const Sample& sample, const std::string& path, Entry& entry) {
    if (about_.labels == Labels::kNone) return;
    if (about_.labels == Labels::kClasses) {
      const auto found = numbers_.find(class_of(*sample.image, path));
      if (found == numbers_.end()) throw Error("the shard {} changed while it was being read; try again", path);
      entry.label = static_cast<std::int64_t>(found->second);
      ++about_.classes[found->second].number;
      return;
    }
    const Member* member = sample.find(label_);
    if (member == nullptr) {
      throw Error("{} in the shard {} has no .{} beside it; name another member with label=, or {}", entry.name, path,
                  label_, kNoLabelAdvice);
    }
    if (about_.labels == Labels::kMember) {
      entry.label = static_cast<std::int64_t>(member->offset);
      entry.label_size = member->size;
      return;
    }
    if (!member->number)
      throw Error("{} in the shard {} is no whole number, unlike the first sample's", member->name, path);
    entry.label = *member->number;
    if (entry.label >= 0)
      about_.integer_bound = std::max(about_.integer_bound, static_cast<std::uint64_t>(entry.label) + 1);
  }

  // What an index beside the shard says of it, by offset.
  std::map<std::uint64_t, Entry> packed_entries(const fs::path& shard, std::uint64_t bytes) {
    std::map<std::uint64_t, Entry> entries;
    try {
      const std::string path = shard.parent_path() / kPackedIndexName;
      if (!speaks_for(path, shard)) return entries;
      if (!packed_ || packed_->path() != path) packed_ = Index::open(path);
      const std::vector<About::Named>& listed = packed_->about().sources;
      const auto number =
          static_cast<std::uint64_t>(std::ranges::find(listed, About::Named{shard.filename(), bytes}) - listed.begin());
      const auto first_row = [&](std::uint64_t wanted) {
        std::uint64_t low = 0;
        for (std::uint64_t high = packed_->size(); low < high;) {
          const std::uint64_t middle = (low + high) / 2;
          packed_->at(middle).shard < wanted ? low = middle + 1 : high = middle;
        }
        return low;
      };
      packed_->visit(first_row(number), first_row(number + 1),
                     [&](const Entry& entry) { entries[entry.offset] = entry; });
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): shards can be read without one.
    }
    return entries;
  }

  const ShardOptions& options_;
  std::string label_;
  IndexWriter& writer_;
  About about_;
  std::uint64_t shards_ = 0;
  std::string first_name_;
  std::string first_path_;
  std::map<std::string, std::size_t, std::less<>> numbers_;  // Of folders.
  std::unique_ptr<Index> packed_;
};

}  // namespace

About scan_shards(const std::vector<std::string>& shards, const ShardOptions& options, IndexWriter& writer,
                  Progress& progress) {
  if (!options.duplicates.empty() && options.duplicates != "keep" && options.duplicates != "replace") {
    throw Error(R"(duplicates should be "keep" or "replace", but is "{}")", options.duplicates);
  }
  const ShardOptions plain{plain_extension(options.image), plain_extension(options.label), options.duplicates};
  progress.start("indexing", "samples");
  Scan scan(plain, writer);
  if (plain.label == "folder") {
    std::set<std::string> folders;
    for_each_shard(shards, plain, progress, [&](const std::string& path, const Shard& shard) {
      for (const Sample& sample : shard.samples) folders.insert(class_of(*sample.image, path));
    });
    scan.number_folders(folders);
  }
  for_each_shard(shards, plain, progress, [&](const std::string& path, const Shard& shard) { scan.add(path, shard); });
  About about = scan.finish(shards);
  progress.finish(writer.size());
  return about;
}

}  // namespace stoker::dataset
