#include "stoker/loader/dataset/shards/label_fault.h"

#include <fmt/format.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <array>

#include "stoker/loader/dataset/lists/text_lines.h"
#include "stoker/loader/dataset/names.h"

namespace stoker::dataset {
namespace {

constexpr std::array<std::string_view, 8> kTextMembers = {"txt",  "text",  "caption", "cls",
                                                          "cls2", "class", "label",   "id"};

bool is_json(std::string_view text) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  rapidjson::MemoryStream stream(text.data(), text.size());
  rapidjson::BaseReaderHandler<> ignored;
  const rapidjson::ParseErrorCode fault =
      rapidjson::Reader()
          .Parse<rapidjson::kParseIterativeFlag | rapidjson::kParseNanAndInfFlag>(stream, ignored)
          .Code();
  // Python takes these two.
  return is_utf8(text) && (fault == rapidjson::kParseErrorNone || fault == rapidjson::kParseErrorNumberTooBig ||
                           fault == rapidjson::kParseErrorStringUnicodeSurrogateInvalid);
}

}  // namespace

std::string label_fault(std::string_view extension, std::string_view contents) {
  const std::string_view kind = extension.substr(extension.rfind('.') + 1);
  if (kind == "json" || kind == "jsn") return is_json(contents) ? "" : fmt::format("its .{} is not valid JSON", kind);
  const bool is_text = std::ranges::count(kTextMembers, kind) > 0;
  return !is_text || is_utf8(contents) ? "" : fmt::format("its .{} is not UTF-8", kind);
}

}  // namespace stoker::dataset
