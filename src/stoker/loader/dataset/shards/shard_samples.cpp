#include "stoker/loader/dataset/shards/shard_samples.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "stoker/base/parse_number.h"
#include "stoker/loader/dataset/left_out.h"
#include "stoker/loader/dataset/names.h"

namespace stoker::dataset {
namespace {

constexpr std::array<std::string_view, 7> kNumberMembers = {"cls", "cls2", "class", "label", "index", "inx", "id"};
constexpr std::array<std::string_view, 7> kTableMembers = {"csv", "tsv", "jsonl", "json", "txt", "parquet", "mat"};
constexpr std::size_t kMaxMembersInSample = 1000;
constexpr std::size_t kMaxNumberBytes = 32;
constexpr std::size_t kNowhere = std::string_view::npos;

// Members whose names agree up to the first dot.
using Group = std::vector<Member*>;

bool is_any(const Member& member, std::span<const std::string_view> endings) {
  return std::ranges::any_of(endings, [&](std::string_view each) { return member.is_a(each); });
}

// The "seg" of "a.seg.png", and the "0" of "cat.0.jpg".
std::string_view qualifier(const Member& member) {
  const std::size_t dot = member.extension.rfind('.');
  return std::string_view(member.extension).substr(0, dot == kNowhere ? 0 : dot);
}

std::string_view last_extension(const Member& member) {
  return std::string_view(member.extension).substr(member.extension.rfind('.') + 1);
}

bool is_numbered(const Member& member) { return qualifier(member).find_first_of("0123456789") != kNowhere; }

std::optional<std::int64_t> parse_integer(std::string_view text) {
  while (!text.empty() && static_cast<unsigned char>(text.back()) <= ' ') text.remove_suffix(1);
  while (text.starts_with(' ')) text.remove_prefix(1);
  return parse_number<std::int64_t>(text);
}

bool is_hidden(std::string_view name) {
  for (std::size_t slash = 0; (slash = name.find('/')) != kNowhere; name.remove_prefix(slash + 1)) {
    if (is_tool_folder(name.substr(0, slash))) return true;
  }
  return name.starts_with('.');
}

class ShardReader {
 public:
  ShardReader(const std::string& path, const ShardOptions& options, Shard& shard)
      : path_(path), options_(options), shard_(shard) {}

  // A sample's members need not be neighbours: plain `tar` stores a folder in no order.
  void read(const Stop& stop) {
    TarReader tar(path_);
    shard_.bytes = tar.file_bytes();
    for (std::optional<TarMember> next; !stop && (next = tar.next());) {
      Member& member = shard_.members.emplace_back(Member{std::move(*next)});
      member.place = shard_.members.size();
      if (!member.same_as.empty()) follow_link(member);
      const std::size_t dot = member.name.find('.', member.name.rfind('/') + 1);
      if (is_hidden(member.name)) {
        leave_out(LeftOut::kHiddenInTar, member);
      } else if (member.is_symbolic_link) {
        leave_out(LeftOut::kLinkInTar, member);
      } else if (dot != kNowhere) {
        member.extension = lower_case(std::string_view(member.name).substr(dot + 1));
        if (member.size <= kMaxNumberBytes && is_any(member, kNumberMembers)) {
          member.number = parse_integer(tar.read(member.offset, member.size));
        }
        add(member, without_start(std::string_view(member.name).substr(0, dot)));
      }
    }
    for (Group& group : groups_) {
      std::erase_if(group, [](const Member* member) { return member->extension.empty(); });
      if (!group.empty()) make_samples(group);
    }
    const auto start = [](const Sample& sample) { return sample.image->place; };
    if (!std::ranges::is_sorted(shard_.samples, {}, start)) std::ranges::stable_sort(shard_.samples, {}, start);
  }

 private:
  static std::string_view without_start(std::string_view name) { return name.substr(name.starts_with("./") ? 2 : 0); }

  void leave_out(LeftOut::Reason reason, const Member& member) { tally(shard_.left_out, {reason, member.name}); }

  bool is_image(const Member& member) const {
    if (!options_.image.empty()) return member.is_a(options_.image) && member.extension != options_.label;
    return has_image_extension(member.name) && (qualifier(member).empty() || !member.is_a(options_.label));
  }

  // The latest of that name before the one that is being read. Few tars need this, so names are gathered only now.
  Member* find_earlier(std::string_view name) {
    for (; named_ + 1 < shard_.members.size(); ++named_)
      by_name_[without_start(shard_.members[named_].name)] = &shard_.members[named_];
    const auto found = by_name_.find(without_start(name));
    return found == by_name_.end() ? nullptr : found->second;
  }

  void follow_link(Member& member) {
    const Member* target = find_earlier(member.same_as);
    if (target == nullptr) throw Error("{} in the shard {} links to a member that is missing", member.name, path_);
    member.offset = target->offset;
    member.size = target->size;
  }

  void add(Member& member, std::string_view key) {
    constexpr std::size_t kMostSearched = 8;
    const auto [found, is_new] = by_key_.try_emplace(key, groups_.size());
    if (is_new) groups_.emplace_back().reserve(2);
    const Group& group = groups_[found->second];
    const bool may_repeat =
        group.size() > kMostSearched || std::ranges::count(group, member.extension, &Member::extension) > 0;
    Member* earlier = may_repeat ? find_earlier(member.name) : nullptr;
    if (earlier != nullptr && !earlier->extension.empty() && earlier->place >= group[0]->place) {
      // Tars that were joined may each count from 0.
      if (options_.duplicates == "keep" || (options_.duplicates.empty() && earlier->archive != member.archive)) {
        found->second = groups_.size();
        groups_.emplace_back();
      } else if (options_.duplicates.empty() && is_image(member)) {
        throw Error(
            R"({} occurs twice in the shard {}; let the later replace the earlier, as tar does, with duplicates="replace", or keep both with duplicates="keep" (--duplicates))",
            member.name, path_);
      } else {
        leave_out(LeftOut::kReplaced, member);
        earlier->extension.clear();
      }
    }
    groups_[found->second].push_back(&member);
  }

  void make_samples(const Group& group) {
    Group images;
    std::vector<const Member*> others;
    for (Member* member : group) is_image(*member) ? images.push_back(member) : others.push_back(member);
    if (images.empty()) return note_imageless(group);
    if (images.size() > 1) {
      std::unordered_map<std::string_view, std::vector<const Member*>> by_qualifier;
      for (const Member* other : others) by_qualifier[qualifier(*other)].push_back(other);
      drop_companions(images, by_qualifier);
      if (images.size() > 1) return make_sample_of_each(images, by_qualifier);
    }
    images[0]->place = group[0]->place;
    shard_.samples.push_back({images[0], std::move(others)});
  }

  using ByQualifier = std::unordered_map<std::string_view, std::vector<const Member*>>;

  // Beside "a.jpg", "a.seg.png" is something else. But "cat.1.jpg" is another image than "cat.jpg".
  void drop_companions(Group& images, const ByQualifier& others) {
    const auto is_plain = [&](const Member* each) {
      return options_.image.empty() ? qualifier(*each).empty() : each->extension == options_.image;
    };
    if (std::ranges::count_if(images, is_plain) != 1) return;
    const Member* plain = *std::ranges::find_if(images, is_plain);
    std::erase_if(images, [&](const Member* image) {
      const bool is_alike = is_numbered(*image) && last_extension(*image) == last_extension(*plain);
      if (image == plain || (is_alike && (others.contains(qualifier(*image)) || !others.contains("")))) return false;
      leave_out(LeftOut::kFurtherImage, *image);
      return true;
    });
  }

  // Unasked, only if nothing ties the images together, as a role ("a.left.jpg") or a shared label would.
  void make_sample_of_each(const Group& images, ByQualifier& others) {
    std::unordered_map<std::string_view, int> uses;
    bool are_apart = true;
    for (const Member* image : images) {
      const std::string_view middle = qualifier(*image);
      are_apart =
          ++uses[middle] == 1 && are_apart && (middle.empty() || is_numbered(*image) || others.contains(middle));
    }
    are_apart = are_apart && (uses.contains("") || !others.contains(""));
    if (!are_apart && options_.image.empty()) refuse_several(*images[0], *images[1]);
    const std::vector<const Member*> shared = uses.contains("") ? std::vector<const Member*>() : others[""];
    for (const Member* image : images) {
      std::vector<const Member*> own = others[qualifier(*image)];
      own.insert(own.end(), shared.begin(), shared.end());
      if (own.size() > kMaxMembersInSample) {
        throw Error("{} in the shard {} has over {} other members in its sample", image->name, path_,
                    kMaxMembersInSample);
      }
      shard_.samples.push_back({image, std::move(own)});
    }
  }

  [[noreturn]] void refuse_several(const Member& one, const Member& other) const {
    const std::string each = last_extension(one) != last_extension(other)
                                 ? ""
                                 : fmt::format(R"(make each a sample with image="{}", or )", last_extension(one));
    throw Error(
        R"({} and {} in the shard {} agree up to the first dot, and so seem to be one sample; {}choose one with image="{}" (--image-member))",
        one.name, other.name, path_, each, one.extension);
  }

  void note_imageless(const Group& group) {
    const Member& first = *group[0];
    const std::string name = lower_case(first.name.substr(first.name.rfind('/') + 1));
    if (name.starts_with("readme") || name.starts_with("licen")) return;
    const bool is_table = group.size() == 1 && is_any(first, kTableMembers);
    if (is_table) shard_.table = &first;
    leave_out(LeftOut::kWithoutImage, first);
  }

  const std::string& path_;
  const ShardOptions& options_;
  Shard& shard_;
  std::unordered_map<std::string_view, Member*> by_name_;
  std::unordered_map<std::string_view, std::size_t> by_key_;  // The latest group of each.
  std::vector<Group> groups_;
  std::size_t named_ = 0;  // Members that are in `by_name_`.
};

}  // namespace

bool Member::is_a(std::string_view ending) const {
  const std::string_view whole = extension;
  return whole.ends_with(ending) && (whole.size() == ending.size() || whole[whole.size() - ending.size() - 1] == '.');
}

const Member* Sample::find(std::string_view extension) const {
  // That of "cat.0.jpg" is "cat.0.cls", before "cat.cls".
  const std::string_view middle = qualifier(*image);
  const std::string own = middle.empty() ? std::string(extension) : std::string(middle).append(".").append(extension);
  auto found = std::ranges::find(others, own, &Member::extension);
  if (found == others.end()) found = std::ranges::find(others, extension, &Member::extension);
  if (found == others.end())
    found = std::ranges::find_if(others, [&](const Member* each) { return each->is_a(extension); });
  return found == others.end() ? nullptr : *found;
}

void read_shard(const std::string& path, const ShardOptions& options, Shard& shard, const Stop& stop) {
  ShardReader(path, options, shard).read(stop);
}

}  // namespace stoker::dataset
