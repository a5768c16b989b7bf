#include "stoker/loader/dataset/lists/list_json.h"

#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>

#include "stoker/loader/dataset/lists/list_fields.h"

namespace stoker::dataset {
namespace {

// NOLINTBEGIN(readability-identifier-naming,bugprone-derived-method-shadowing-base-method): the library's names.
struct Handler : rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Handler> {
  explicit Handler(JsonFields& into) : fields(into) {}

  bool put(std::string_view value) {
    if (depth == 1) fields.back().second = value;
    return depth > 0;
  }
  bool Key(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    if (depth == 1) fields.emplace_back(std::string(text, size), "");
    return true;
  }
  // Numbers come here too, as they were written.
  bool String(const char* text, rapidjson::SizeType size, bool /*copy*/) { return put({text, size}); }
  bool Bool(bool value) { return put(value ? "true" : "false"); }
  bool Null() { return put(""); }
  bool StartArray() { return put(kJson) && ++depth > 0; }
  bool StartObject() { return depth == 0 ? ++depth > 0 : StartArray(); }
  bool EndArray(rapidjson::SizeType /*count*/) { return --depth >= 0; }
  bool EndObject(rapidjson::SizeType count) { return EndArray(count); }

  JsonFields& fields;
  int depth = 0;
};
// NOLINTEND(readability-identifier-naming,bugprone-derived-method-shadowing-base-method)

}  // namespace

bool starts_like_json(std::string_view line) {
  if (!line.starts_with('{') && !line.starts_with('[')) return false;
  const std::string_view rest = trimmed(line.substr(1));
  return rest.empty() || rest[0] == '"' || rest[0] == '{' || rest[0] == '[';
}

bool parse_json_line(std::string_view line, JsonFields& fields) {
  constexpr unsigned kFlags =
      rapidjson::kParseIterativeFlag | rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseNanAndInfFlag;
  fields.clear();
  Handler handler(fields);
  rapidjson::MemoryStream text(line.data(), line.size());
  return !rapidjson::Reader().Parse<kFlags>(text, handler).IsError();
}

}  // namespace stoker::dataset
