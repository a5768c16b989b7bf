#include "stoker/loader/dataset/class_names.h"

#include <algorithm>
#include <cerrno>

#include "stoker/base/file.h"
#include "stoker/base/parse_number.h"
#include "stoker/base/text.h"
#include "stoker/loader/dataset/descriptors.h"
#include "stoker/loader/dataset/file_reader.h"
#include "stoker/loader/dataset/lists/list_fields.h"
#include "stoker/loader/dataset/lists/text_lines.h"

namespace stoker::dataset {
namespace {

bool fits_a_line(std::string_view name) {
  return !name.empty() && name == trimmed(name) && name == printable(name) && !name.starts_with(kByteOrderMark);
}

std::string escaped(std::string_view name) {
  std::string text;
  for (const unsigned char byte : name) {
    text += byte > ' ' && byte < 0x7F && byte != '%' ? std::string(1, static_cast<char>(byte))
                                                     : fmt::format("%{:02X}", byte);
  }
  return text;
}

std::string unescaped(std::string_view text) {
  std::string name;
  while (!text.empty()) {
    const auto byte =
        text[0] == '%' && text.size() >= 3 ? parse_number<std::uint8_t>(text.substr(1, 2), 16) : std::nullopt;
    name += byte ? static_cast<char>(*byte) : text[0];
    text.remove_prefix(byte ? 3 : 1);
  }
  return name;
}

}  // namespace

ClassesFile classes_file(const std::vector<std::string>& names) {
  const bool is_plain = std::ranges::all_of(names, fits_a_line);
  ClassesFile file{is_plain ? kClassesName : kEscapedClassesName};
  for (const std::string& name : names) file.contents += (is_plain ? name : escaped(name)) + '\n';
  return file;
}

std::vector<std::string> read_packed_classes(const std::string& path) {
  const std::optional<std::string> contents = try_read_file(path, kMaxFileBytes);
  if (!contents) fail_on_file("read", path, errno);
  std::vector<std::string> names;
  std::string_view rest = *contents;
  if (rest.starts_with(kByteOrderMark)) rest.remove_prefix(kByteOrderMark.size());
  while (!rest.empty()) {
    std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    if (line.ends_with('\r')) line.remove_suffix(1);
    names.push_back(path.ends_with(kEscapedClassesName) ? unescaped(line) : std::string(line));
  }
  return names;
}

std::vector<std::string> read_classes(const std::string& path, const std::string& encoding) {
  if (path.ends_with(kEscapedClassesName)) return read_packed_classes(path);
  std::vector<std::string> names;
  TextLines lines(path, encoding);
  for (std::string_view line; lines.next(line);) {
    if (!trimmed(line).empty()) names.emplace_back(trimmed(line));
  }
  return names;
}

}  // namespace stoker::dataset
