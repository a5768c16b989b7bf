#include "stoker/loader/dataset/shards/shard_scan.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <unordered_map>

#include "stoker/base/parallel.h"
#include "stoker/base/parse_number.h"
#include "stoker/loader/dataset/file_reader.h"
#include "stoker/loader/dataset/index/index.h"
#include "stoker/loader/dataset/names.h"
#include "stoker/loader/dataset/shards/shard_paths.h"
#include "stoker/loader/dataset/shards/tar.h"

namespace stoker::dataset {
namespace {

namespace fs = std::filesystem;

// In order of preference.
constexpr std::array<std::string_view, 5> kLabelMembers = {"cls", "cls2", "class", "txt", "json"};
constexpr std::array<std::string_view, 7> kNumberMembers = {"cls", "cls2", "class", "label", "index", "inx", "id"};
constexpr std::size_t kMaxMembersInSample = 1000;
constexpr std::size_t kMaxNumberBytes = 32;

struct Member : TarMember {
  std::string extension;  // All after the key and its dot, in lower case.
  std::optional<std::int64_t> number;
};
using Sample = std::vector<Member>;

// "seg.png" is also a "png".
bool is_a(const Member& member, std::string_view extension) {
  const std::string_view whole = member.extension;
  return whole.ends_with(extension) &&
         (whole.size() == extension.size() || whole[whole.size() - extension.size() - 1] == '.');
}

bool may_hold_number(const Member& member) {
  return std::ranges::any_of(kNumberMembers, [&](auto each) { return is_a(member, each); });
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  while (!text.empty() && static_cast<unsigned char>(text.back()) <= ' ') text.remove_suffix(1);
  while (text.starts_with(' ')) text.remove_prefix(1);
  return parse_number<std::int64_t>(text);
}

struct Shard {
  std::uint64_t bytes = 0;
  std::vector<Sample> samples;
};

// A sample's members need not be neighbours: plain `tar` stores a folder in no order.
Shard read_shard(const std::string& path, const Stop& stop) {
  TarReader tar(path);
  Shard shard{tar.file_bytes()};
  std::unordered_map<std::string, std::size_t> sample_of_key;
  std::unordered_map<std::string, std::pair<std::uint64_t, std::uint64_t>> part_of_name;
  for (std::optional<TarMember> next; !stop && (next = tar.next());) {
    Member member{std::move(*next)};
    if (!member.same_as.empty()) {
      const auto found = part_of_name.find(member.same_as);
      if (found == part_of_name.end())
        throw Error("{} in the shard {} links to a member that is missing", member.name, path);
      std::tie(member.offset, member.size) = found->second;
    }
    part_of_name[member.name] = {member.offset, member.size};
    const std::size_t base = member.name.rfind('/') + 1;
    const std::size_t dot = member.name.find('.', base);
    // Hidden files are no samples: macOS adds a "._a.jpg" for each "a.jpg".
    if (dot == std::string::npos || dot == base) continue;
    member.extension = lower_case(std::string_view(member.name).substr(dot + 1));
    if (member.size <= kMaxNumberBytes && may_hold_number(member))
      member.number = parse_integer(tar.read(member.offset, member.size));
    const auto [place, is_new] = sample_of_key.try_emplace(member.name.substr(0, dot), shard.samples.size());
    // A key that comes again, as in tars that were joined, starts another sample.
    if (is_new || std::ranges::count(shard.samples[place->second], member.extension, &Member::extension) > 0) {
      place->second = shard.samples.size();
      shard.samples.emplace_back();
    }
    if (shard.samples[place->second].size() == kMaxMembersInSample) {
      throw Error("over {} members of the shard {} agree with {} up to the first dot, and so would be one sample",
                  kMaxMembersInSample, path, member.name);
    }
    shard.samples[place->second].push_back(std::move(member));
  }
  return shard;
}

const Member* find_member(const Sample& sample, std::string_view extension) {
  auto found = std::ranges::find(sample, extension, &Member::extension);
  if (found == sample.end())
    found = std::ranges::find_if(sample, [&](const Member& each) { return is_a(each, extension); });
  return found == sample.end() ? nullptr : &*found;
}

std::string plain_extension(std::string_view option) {
  return lower_case(option.substr(option.starts_with('.') ? 1 : 0));
}

// Turns the samples of one shard after another into entries.
class Scan {
 public:
  Scan(const ShardOptions& options, IndexWriter& writer)
      : image_(plain_extension(options.image)), label_(plain_extension(options.label)), writer_(writer) {}

  void add(const std::string& path, const Shard& shard) {
    const std::map<std::uint64_t, Entry> packed = packed_entries(path, shard.bytes);
    for (const Sample& sample : shard.samples) {
      const Member* image = image_of(sample, path);
      if (image == nullptr) continue;
      if (writer_.size() == 0) choose_label(sample);
      Entry entry{.name = image->name, .shard = about_.sources.size(), .offset = image->offset, .size = image->size};
      set_label(sample, path, entry);
      if (const auto found = packed.find(entry.offset); found != packed.end() && found->second.name == entry.name) {
        entry.checksum = found->second.checksum;
        entry.origin = found->second.origin;
      }
      writer_.add(entry);
    }
    about_.sources.push_back({path});
  }

  About finish() {
    const std::string& first = about_.sources[0].name;
    if (writer_.size() == 0) {
      throw Error("no member of {} ends in {}; name the images' extension with image=", first,
                  image_.empty() ? "an image's extension" : "." + image_);
    }
    if (about_.labels != Labels::kIntegers) return std::move(about_);
    find_classes();
    if (about_.classes.size() < about_.integer_bound) about_.classes.clear();
    return std::move(about_);
  }

 private:
  // Folders that were packed apart may give one number to different classes.
  void find_classes() {
    std::string first;
    std::set<std::string> seen;
    for (const About::Named& shard : about_.sources) {
      const std::string path = fs::path(shard.name).parent_path() / kClassesName;
      if (!seen.insert(path).second || !speaks_for(path, shard.name)) continue;
      std::vector<About::Named> classes;
      std::ifstream names(path);
      for (std::string name; std::getline(names, name);) classes.push_back({name.substr(0, name.find('\r'))});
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

  const Member* image_of(const Sample& sample, const std::string& path) const {
    if (!image_.empty()) return find_member(sample, image_);
    std::vector<const Member*> images;
    for (const Member& member : sample) {
      if (has_image_extension(member.name)) images.push_back(&member);
    }
    // Beside "a.jpg", "a.seg.png" is something else.
    const auto is_qualified = [](const Member* member) { return member->extension.find('.') != std::string::npos; };
    if (!std::ranges::all_of(images, is_qualified)) std::erase_if(images, is_qualified);
    if (images.size() <= 1) return images.empty() ? nullptr : images[0];
    throw Error(
        "{} and {} in the shard {} belong to one sample, as they agree up to the first dot; choose with image=\"{}\"",
        images[0]->name, images[1]->name, path, images[0]->extension);
  }

  void choose_label(const Sample& first) {
    if (label_ == "none") return;
    for (const std::string_view extension : kLabelMembers) {
      if (label_.empty() && find_member(first, extension) != nullptr) label_ = extension;
    }
    if (label_.empty()) return;
    const Member* member = find_member(first, label_);
    about_.labels = member != nullptr && member->number ? Labels::kIntegers : Labels::kMember;
    about_.label_member = label_;
  }

  void set_label(const Sample& sample, const std::string& path, Entry& entry) {
    if (about_.labels == Labels::kNone) return;
    const Member* member = find_member(sample, label_);
    if (member == nullptr) {
      throw Error("{} in the shard {} has no .{} beside it; name another member with label=, or label=\"none\"",
                  entry.name, path, label_);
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

  std::string image_;
  std::string label_;
  IndexWriter& writer_;
  About about_;
  std::unique_ptr<Index> packed_;
};

}  // namespace

About scan_shards(const std::vector<std::string>& shards, const ShardOptions& options, IndexWriter& writer,
                  Progress& progress) {
  progress.start("indexing", "samples");
  Scan scan(options, writer);
  for (std::size_t first = 0; first < shards.size(); first += kStorageThreads) {
    std::vector<Shard> group(std::min<std::size_t>(kStorageThreads, shards.size() - first));
    const auto update = [&] {
      progress.update(writer.size(), static_cast<double>(first) / static_cast<double>(shards.size()));
    };
    for_each_number(
        group.size(), kStorageThreads,
        [&](std::size_t place, const Stop& stop) { group[place] = read_shard(shards[first + place], stop); }, update);
    for (std::size_t place = 0; place < group.size(); ++place) scan.add(shards[first + place], group[place]);
    update();
  }
  About about = scan.finish();
  progress.finish(writer.size());
  return about;
}

}  // namespace stoker::dataset
