#include "stoker/loader/dataset/names.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "stoker/base/text.h"
#include "stoker/loader/dataset/descriptors.h"

namespace stoker::dataset {
namespace {

constexpr std::array<std::string_view, 21> kImageExtensions = {
    ".jpg",  ".jpeg", ".png",  ".ppm",  ".bmp", ".pgm", ".tif", ".tiff", ".webp", ".gif", ".jpe",
    ".jfif", ".avif", ".heic", ".heif", ".jp2", ".jxl", ".pbm", ".pnm",  ".tga",  ".mpo"};
constexpr char32_t kStrayByte = 0xDC00;

char lower(char letter) { return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter; }

char32_t take_as_python(std::string_view& text) {
  const std::string_view before = text;
  const char32_t character = take_character(text);
  if (character != 0xFFFD || before.starts_with("\xEF\xBF\xBD")) return character;
  text = before.substr(1);
  return kStrayByte + static_cast<unsigned char>(before[0]);
}

bool is_before_in_python(std::string_view left, std::string_view right) {
  while (!left.empty() && !right.empty()) {
    const char32_t ours = take_as_python(left);
    const char32_t theirs = take_as_python(right);
    if (ours != theirs) return ours < theirs;
  }
  return !right.empty();
}

}  // namespace

bool is_utf8(std::string_view text) {
  unsigned char all_bits = 0;
  for (const char byte : text) all_bits |= static_cast<unsigned char>(byte);
  while (all_bits >= 0x80 && !text.empty()) {
    if ((take_as_python(text) & ~char32_t{0xFF}) == kStrayByte) return false;
  }
  return true;
}

void sort_as_python(std::span<std::string_view> names) {
  // In valid UTF-8, the order of bytes is that of code points.
  if (std::ranges::all_of(names, is_utf8)) {
    std::ranges::sort(names);
  } else {
    std::ranges::sort(names, is_before_in_python);
  }
}

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  std::ranges::transform(lowered, lowered.begin(), lower);
  return lowered;
}

bool ends_in_any_case(std::string_view name, std::string_view ending) {
  return name.size() >= ending.size() &&
         std::ranges::equal(name.substr(name.size() - ending.size()), ending, {}, lower);
}

std::vector<std::string> torchvision_extensions() {
  return {kImageExtensions.begin(), kImageExtensions.begin() + kTorchvisionExtensions};
}

std::span<const std::string_view> image_extensions() { return kImageExtensions; }

bool has_image_extension(std::string_view name) {
  // This settles it for most labels, which lists ask about for each row.
  if (name.size() < 5 || (name[name.size() - 4] != '.' && name[name.size() - 5] != '.')) return false;
  return std::ranges::any_of(kImageExtensions, [&](std::string_view extension) {
    return name.size() > extension.size() && ends_in_any_case(name, extension);
  });
}

std::vector<std::string> names_in(const std::string& folder, const std::vector<std::string_view>& endings) {
  std::vector<std::string> names;
  std::error_code failed;
  for (std::filesystem::directory_iterator entry(folder, failed), end; !failed && entry != end;
       entry.increment(failed)) {
    std::string name = entry->path().filename();
    const auto is_its = [&](std::string_view ending) { return ends_in_any_case(name, ending); };
    if (!name.starts_with('.') && std::ranges::any_of(endings, is_its)) names.push_back(std::move(name));
  }
  if (failed) fail_on_file("list", folder, failed.value());
  std::ranges::sort(names);
  return names;
}

std::string join_path(std::string_view folder, std::string_view name) {
  if (folder.empty() || name.starts_with('/')) return std::string(name);
  std::string path;
  path.reserve(folder.size() + 1 + name.size());
  path.append(folder).append(folder.ends_with('/') ? "" : "/").append(name);
  return path;
}

}  // namespace stoker::dataset
