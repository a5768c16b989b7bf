#include "stoker/loader/dataset/neighbours.h"

#include <algorithm>
#include <filesystem>
#include <unordered_map>

#include "stoker/loader/dataset/lists/list_layout.h"

namespace stoker::dataset {
namespace {

namespace fs = std::filesystem;

// A folder may hold a caption for each image. Lists are the largest among them.
constexpr std::size_t kMostNeighbours = 32;

std::vector<std::string> lists_beside(const fs::path& list) {
  const std::string own = lower_case(list.extension().native());
  const fs::path folder = list.has_parent_path() ? list.parent_path() : ".";
  std::vector<std::pair<std::uintmax_t, std::string>> found;
  try {
    for (const std::string& name : names_in(folder, {own, ".csv", ".tsv", ".txt", ".jsonl"})) {
      const fs::path path = list.parent_path() / name;
      if (name == list.filename() || has_image_extension(name) || (own.empty() && path.has_extension())) continue;
      std::error_code failed;
      if (const std::uintmax_t bytes = fs::file_size(path, failed); !failed) found.emplace_back(bytes, path);
    }
  } catch (const FileError&) {  // NOLINT(bugprone-empty-catch): a folder may be entered, and yet not listed.
  }
  std::ranges::sort(found, std::greater());
  std::vector<std::string> paths;
  for (auto& [bytes, path] : std::span(found).first(std::min(found.size(), kMostNeighbours)))
    paths.push_back(std::move(path));
  return paths;
}

bool have_same_label_column(const Layout& ours, const Layout& theirs) {
  if (!theirs.label_column) return false;
  const std::string name = lower_case(ours.names[*ours.label_column]);
  const std::string other = lower_case(theirs.names[*theirs.label_column]);
  return name.empty() || other.empty() ? ours.label_column == theirs.label_column : name == other;
}

// The index of a list whose labels are in the same column, or null. It is read as the user would next, with our
// options, so that the index serves again; or else as ours turned out to be, which needs none of its files.
std::unique_ptr<Index> related_index(Source source, const Layout& ours, Progress& progress) {
  ListOptions plain = source.list;
  plain.skip_lines = 0;
  ListOptions by_label = plain;
  by_label.label_column = ours.option_for(*ours.label_column);
  ListOptions by_all = by_label;
  by_all.path_column = ours.option_for(ours.path_column);
  by_all.delimiter = ours.dialect.delimiter;
  if (ours.list.has_ids) by_all.extension = ".jpg";
  for (const ListOptions& options : {plain, source.list, by_label, by_all}) {
    source.list = options;
    try {
      if (!have_same_label_column(ours, find_layout({source.paths[0], source.root, options}, ours.list.has_ids)))
        continue;
    } catch (const Error&) {
      continue;
    }
    try {
      return index_of(source, {}, progress);
    } catch (const Error&) {
      return nullptr;  // It gives no name a number.
    }
  }
  return nullptr;
}

void compare(const Source& source, const About& ours, const std::string& other, const About& theirs) {
  std::unordered_map<std::string_view, std::size_t> numbers;
  for (const About::Named& each : ours.classes) numbers.emplace(each.name, numbers.size());
  const auto lacked =
      std::ranges::find_if(theirs.classes, [&](const auto& each) { return !numbers.contains(each.name); });
  for (std::size_t number = 0; lacked != theirs.classes.end() && number < theirs.classes.size(); ++number) {
    const auto found = numbers.find(theirs.classes[number].name);
    if (found == numbers.end() || found->second == number) continue;
    throw Error(
        "{} lacks the class {} of {}, so {} would be {} in the one and {} in the other; give both the same names with "
        "classes=, as in classes=train.classes (--classes, with a file of one name on each line)",
        source.paths[0], in_quotes(lacked->name), other, in_quotes(found->first), found->second, number);
  }
}

}  // namespace

void compare_classes_with_neighbours(const Source& source, const Index& index, Progress& progress) {
  if (source.kind != Kind::kList || index.about().labels != Labels::kClasses || !source.list.classes.empty()) return;
  const std::vector<std::string> neighbours = lists_beside(source.paths[0]);
  if (neighbours.empty()) return;
  const Layout layout = find_layout({source.paths[0], source.root, source.list});
  if (!layout.label_column) return;
  Source other = source;
  for (const std::string& path : neighbours) {
    other.paths = {path};
    if (const std::unique_ptr<Index> theirs = related_index(other, layout, progress))
      compare(source, index.about(), path, theirs->about());
  }
}

}  // namespace stoker::dataset
