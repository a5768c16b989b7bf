#include "stoker/loader/dataset/lists/list_dialect.h"

#include <algorithm>
#include <set>

#include "stoker/loader/dataset/lists/column_names.h"
#include "stoker/loader/dataset/names.h"

namespace stoker::dataset {
namespace {

// Looking for a file may be a round trip, so only some lines, and this many fields of each, are tried.
constexpr std::size_t kFieldsProbed = 24;
bool is_probed(std::size_t line) { return line < 10 || line % 20 == 0; }

using Lines = std::vector<std::string>;

Dialect json_dialect(const ListFile& list, const Lines& lines, std::uint64_t first_line) {
  constexpr std::size_t kMostKeys = 1000;
  Dialect dialect{std::string(kJson)};
  JsonFields fields;
  for (const std::string& line : lines) {
    if (!parse_json_line(line, fields) && &line == lines.data()) {
      throw line_error(
          list.path, first_line,
          "this is JSON, but not JSON Lines; write one object on each line, with a sample's path and label");
    }
    for (const auto& [key, value] : fields) {
      if (dialect.keys.size() < kMostKeys && std::ranges::count(dialect.keys, key) == 0) dialect.keys.push_back(key);
    }
  }
  return dialect;
}

// The likelier first: delimiters that are rare in a file's name, and then the more columns between spaces.
std::vector<Dialect> readings(const ListFile& list, const Lines& lines) {
  const std::string& given = list.options.delimiter;
  if (!given.empty() && given != kSpaces) return {{given}};
  std::vector<Dialect> all;
  if (given.empty()) all = {{"\t"}, {";"}, {"|"}, {","}, {"，"}};
  const bool takes_words_as_name = list.options.labels == "names" && list.options.label_column.empty();
  Splitter splitter;
  for (const std::size_t place : {lines.size() / 2, lines.size() - 1}) {
    const Splitter::Fields& words = splitter.words(lines[place]);
    const auto after_image =
        static_cast<std::size_t>(std::find_if(words.rbegin(), words.rend(), has_image_extension) - words.rbegin());
    for (std::size_t before = std::min(words.size(), kFieldsProbed); before-- > 0;) {
      const Dialect dialect{std::string(kSpaces), before,
                            std::min({after_image, words.size() - 1 - before, takes_words_as_name ? 1 : words.size()})};
      if (before + dialect.columns_after_path > 1 && std::ranges::count(all, dialect) == 0) all.push_back(dialect);
    }
  }
  all.insert(all.end(), {{std::string(kSpaces), 0, 1}, {std::string(kSpaces), 1, 0}, {std::string(kSpaces), 0, 0}});
  return all;
}

bool is_known_name(std::string_view word) { return role_of(word) != Role::kUnknown; }

// Several words are one name, as in "a.jpg tabby cat", unless a header, quotes or one of them show that they are
// columns.
bool shows_columns(const Splitter::Fields& fields, std::size_t path) {
  return std::ranges::any_of(fields, [&](const std::string_view& word) {
    return &word != &fields[path] && (parse_real(word) || has_image_extension(word) || is_name_of_split(word));
  });
}

// The files that a reading finds, and the lines in which it finds an image's name.
using Score = std::pair<std::size_t, std::size_t>;

Score score(const ListFile& list, const Lines& lines, const Dialect& dialect) {
  const bool is_spaced = dialect.delimiter == kSpaces;
  const std::size_t columns = dialect.columns_before_path + 1 + dialect.columns_after_path;
  RowSplitter splitter(list, dialect);
  std::set<std::string, std::less<>> files;
  std::size_t names = 0;
  bool has_header = false;
  for (std::size_t place = 0; place < lines.size(); ++place) {
    if (list.has_ids && !is_probed(place)) continue;
    const Splitter::Fields& fields = splitter.split(lines[place]);
    has_header =
        has_header || (columns > 2 && fields.size() == columns && place < 3 &&
                       std::ranges::any_of(fields, is_known_name) && std::ranges::none_of(fields, has_image_extension));
    const bool fits = has_header ? fields.size() > dialect.columns_before_path : fields.size() == columns;
    if (is_spaced ? !fits : fields.size() < 2 && list.options.delimiter.empty()) continue;
    if (is_spaced && columns > 2 && !has_header && !splitter.quotes().has_closed_quote() &&
        !shows_columns(fields, dialect.columns_before_path))
      continue;
    const auto paths = is_spaced ? std::span(fields).subspan(dialect.columns_before_path, 1) : std::span(fields);
    const bool has_name = !list.has_ids && std::ranges::any_of(paths, has_image_extension);
    // Any line that ends like an image's name fits one column, so that says less.
    if (has_name) names += fields.size() > 1 ? 2 : 1;
    for (std::size_t column = 0; is_probed(place) && column < paths.size(); ++column) {
      if (has_name ? !has_image_extension(paths[column]) : column >= kFieldsProbed) continue;
      if (list.has_file(paths[column])) files.emplace(paths[column]);
    }
  }
  return {files.size(), names};
}

std::pair<Score, const Dialect*> best_of(const ListFile& list, const Lines& lines, const std::vector<Dialect>& all) {
  std::pair<Score, const Dialect*> best{{}, all.data()};
  for (const Dialect& dialect : all) {
    if (const Score its = score(list, lines, dialect); its > best.first) best = {its, &dialect};
  }
  return best;
}

}  // namespace

Dialect find_dialect(ListFile& list, bool may_have_ids) {
  Lines lines;
  std::vector<std::uint64_t> numbers;
  std::size_t bytes = 0;
  for (ListRows rows(list, {}); lines.size() < kRowsExamined && bytes < 4 * kMaxLineBytes && rows.next();) {
    if (is_like_comment(rows.text())) continue;
    bytes += lines.emplace_back(rows.text()).size();
    numbers.push_back(rows.line());
  }
  if (lines.empty()) throw Error("{} lists no images; expected a path and a label on each line", list.path);
  const std::vector<Dialect> all =
      starts_like_json(trimmed(lines[0])) ? std::vector{json_dialect(list, lines, numbers[0])} : readings(list, lines);

  const bool has_extension = !list.options.extension.empty();
  const Dialect* by_names = nullptr;
  for (const bool has_ids : {false, true}) {
    for (const bool slash_is_root : {false, true}) {
      if (has_ids ? !may_have_ids : has_extension) continue;
      list.has_ids = has_ids;
      list.slash_is_root = slash_is_root;
      const auto [best, dialect] = best_of(list, lines, all);
      if (best.first > 0) return *dialect;
      if (best.second > 0 && by_names == nullptr) by_names = dialect;
    }
  }
  list.has_ids = has_extension;
  list.slash_is_root = false;
  if (by_names != nullptr) return *by_names;
  if (has_extension && !list.options.path_column.empty() && all.size() == 1) return all[0];
  const std::size_t shown = std::min<std::size_t>(1, lines.size() - 1);
  throw line_error(
      list.path, numbers[shown],
      fmt::format("found no samples: no field of {} ends like an image's name, or is a file in {}, with or without an "
                  "extension such as .jpg; name the images' folder with root= (--root), what the paths lack with "
                  "extension= (--extension), or what parts the fields with delimiter= (--delimiter)",
                  in_quotes(lines[shown]), list.root.empty() ? "." : list.root));
}

}  // namespace stoker::dataset
