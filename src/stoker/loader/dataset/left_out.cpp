#include "stoker/loader/dataset/left_out.h"

#include <algorithm>
#include <array>

#include "stoker/loader/dataset/progress.h"

namespace stoker::dataset {
namespace {

constexpr std::array<std::string_view, 18> kToolFolders = {
    ".ipynb_checkpoints", ".git",        ".svn",       ".dvc",         ".Trashes",     ".AppleDouble",
    ".Spotlight-V100",    ".thumbnails", "__MACOSX",   "__pycache__",  "@eaDir",       "@Recycle",
    "#recycle",           "#snapshot",   "lost+found", "$RECYCLE.BIN", "$Recycle.Bin", "System Volume Information"};

// In the order of the reasons: a noun, and what follows it.
constexpr std::array<std::pair<std::string_view, std::string_view>, LeftOut::kReasons> kWords = {{
    {"folder", "hidden or made by a tool"},
    {"file", "of macOS's attributes (AppleDouble)"},
    {"folder", "that you may not read"},
    {"link", "to nothing"},
    {"image", "with an extension that ImageFolder does not take, but a list does"},
    {"image", "outside every class's folder"},
    {"file", "without an image's extension"},
    {"symbolic link", "that `tar -h` would have followed"},
    {"file", "hidden or made by a tool"},
    {"image", "beside a sample's own"},
    {"sample", "without the image"},
    {"member", "replaced by a later one of the same name"},
}};

}  // namespace

bool is_tool_folder(std::string_view name) { return std::ranges::find(kToolFolders, name) != kToolFolders.end(); }

void tally(std::vector<LeftOut>& all, LeftOut more) {
  // The rows that are shared come first, so that there are few to search.
  const auto same = std::ranges::find_if(
      all, [&](const LeftOut& each) { return each.reason == more.reason || each.reason == LeftOut::kStrayFolder; });
  if (more.reason == LeftOut::kStrayFolder) {
    all.push_back(std::move(more));
  } else if (same == all.end() || same->reason != more.reason) {
    all.insert(same, std::move(more));
  } else {
    same->count += more.count;
    if (more.name < same->name) same->name = std::move(more.name);
  }
}

std::string describe_left_out(const std::vector<LeftOut>& all, const std::string& dataset, bool every_file) {
  constexpr std::size_t kMostNames = 5;
  std::string text;
  for (std::size_t reason = 0; reason < kWords.size(); ++reason) {
    std::uint64_t count = 0;
    std::vector<std::string_view> names;
    for (const LeftOut& each : all) {
      if (each.reason != reason) continue;
      count += each.count;
      names.push_back(each.name);
    }
    if (count == 0 || (reason == LeftOut::kNoImage && !every_file)) continue;
    // Those that would have been classes come first.
    std::ranges::sort(names, {}, [](auto name) { return std::pair(std::ranges::count(name, '/'), name); });
    names.resize(std::min(names.size(), kMostNames));
    std::string shown;
    for (const std::string_view name : names) shown.append(shown.empty() ? "" : ", ").append(name);
    const auto& [noun, rest] = kWords[reason];
    text += fmt::format("{}{} {}{} {} ({}{})", text.empty() ? "" : "; ", with_commas(count), noun,
                        count == 1 ? "" : "s", rest, shown, count > names.size() ? " and more" : "");
  }
  return text.empty() ? text : fmt::format("left out of {}: {}", dataset, text);
}

}  // namespace stoker::dataset
