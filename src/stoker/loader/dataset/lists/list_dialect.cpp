#include "stoker/loader/dataset/lists/list_dialect.h"

#include <algorithm>
#include <array>

#include "stoker/loader/dataset/names.h"

namespace stoker::dataset {
namespace {

// The rarer in a file's name, the earlier.
constexpr std::array<std::string_view, 6> kDelimiters = {"\t", ";", "|", ",", "，", kSpaces};
// Looking for a file may be a round trip, so only this many lines, and words or fields in each, are tried.
constexpr std::size_t kLinesProbed = 12;
constexpr std::size_t kFieldsProbed = 12;

using Lines = std::vector<std::string>;

struct Fit {
  Dialect dialect;
  std::size_t lines = 0;  // Those in which it finds a path.
  bool finds_files = false;
};

Fit fit_delimiter(const ListFile& list, const Lines& lines, std::string_view delimiter, bool by_extension) {
  Fit fit{{std::string(delimiter)}};
  Splitter splitter;
  for (const std::string& line : lines) {
    const Splitter::Fields& fields = splitter.split(line, fit.dialect);
    if (fields.size() < 2 && list.options.delimiter.empty()) continue;
    const auto probed = std::span(fields).first(std::min(fields.size(), kFieldsProbed));
    if (by_extension) {
      const auto path = std::ranges::find_if(fields, has_image_extension);
      if (path == fields.end()) continue;
      fit.finds_files = fit.finds_files || (fit.lines < kLinesProbed && list.has_file(*path));
    } else if (std::ranges::none_of(probed, [&](std::string_view field) { return list.has_file(field); })) {
      continue;
    }
    ++fit.lines;
  }
  return fit;
}

// The words of a line that make up its path.
struct Span {
  std::optional<std::size_t> first;  // Known only if the file exists.
  std::size_t last;
};

std::optional<Span> find_span(const ListFile& list, const Splitter& splitter, const Splitter::Fields& words,
                              bool by_extension, bool may_probe) {
  for (std::size_t last = by_extension ? words.size() : std::min(words.size(), kFieldsProbed); last-- > 0;) {
    if (by_extension && !has_image_extension(words[last])) continue;
    for (std::size_t first = 0; may_probe && first <= std::min(last, kFieldsProbed); ++first) {
      if (list.has_file(splitter.phrase(first, last))) return Span{first, last};
    }
    if (by_extension) return Span{std::nullopt, last};
  }
  return std::nullopt;
}

Fit fit_spaces(const ListFile& list, const Lines& lines, bool by_extension) {
  Fit fit{{std::string(kSpaces)}};
  Splitter splitter;
  std::optional<std::size_t> before;
  std::vector<std::size_t> words_after;
  bool always_a_word_before = true;
  bool numbers_after = true;
  bool counts_up = true;
  std::optional<double> last_number;
  for (const std::string& line : lines) {
    const Splitter::Fields& words = splitter.words(line);
    const std::optional<Span> span = find_span(list, splitter, words, by_extension, fit.lines < kLinesProbed);
    if (!span) continue;
    if (span->first) before = std::min(*span->first, before.value_or(*span->first));
    const auto rest = std::span(words).subspan(span->last + 1);
    words_after.push_back(rest.size());
    numbers_after = numbers_after && std::ranges::any_of(rest, [](auto word) { return parse_real(word).has_value(); });
    always_a_word_before = always_a_word_before && span->last > 0;
    const std::optional<double> number = parse_real(words[0]);
    counts_up = counts_up && number && (fit.lines == 0 || *number == *last_number + 1);
    last_number = number;
    ++fit.lines;
  }
  if (fit.lines == 0) return fit;
  // Several words are one name, unless every line has as many, with a number among them.
  const auto [fewest, most] = std::ranges::minmax(words_after);
  const std::size_t after = fewest == most && numbers_after ? most : std::min<std::size_t>(most, 1);
  const bool has_first_column = always_a_word_before && (after == 0 || (counts_up && fit.lines > 1));
  fit.dialect.columns_before_path = before.value_or(has_first_column ? 1 : 0);
  fit.dialect.columns_after_path = after;
  fit.finds_files = before.has_value();
  if (const std::optional<double> column = parse_real(list.options.path_column); column >= 0 && column < 1000) {
    const std::size_t others = fit.dialect.columns_before_path + after;
    fit.dialect.columns_before_path = static_cast<std::size_t>(*column);
    if (after == 0) fit.dialect.columns_after_path = others - std::min(others, fit.dialect.columns_before_path);
  }
  return fit;
}

std::optional<Dialect> best_dialect(const ListFile& list, const Lines& lines, bool by_extension) {
  const std::string_view given = list.options.delimiter;
  std::vector<Fit> fits;
  for (const std::string_view delimiter :
       given.empty() ? std::span<const std::string_view>(kDelimiters) : std::span(&given, 1)) {
    fits.push_back(delimiter == kSpaces ? fit_spaces(list, lines, by_extension)
                                        : fit_delimiter(list, lines, delimiter, by_extension));
  }
  const std::size_t most = std::ranges::max(fits, {}, &Fit::lines).lines;
  if (most == 0) return std::nullopt;
  // A list that was typed may mix tabs and spaces.
  const std::size_t by_spaces = fits.back().lines;
  std::erase_if(fits, [&](const Fit& fit) {
    return 2 * fit.lines <= most || (fit.dialect.delimiter == "\t" && fit.lines < by_spaces);
  });
  const auto proven = std::ranges::find_if(fits, &Fit::finds_files);
  return proven == fits.end() ? fits[0].dialect : proven->dialect;
}

}  // namespace

FoundDialect find_dialect(const ListFile& list) {
  Lines lines;
  std::uint64_t last_line = 0;
  std::size_t bytes = 0;
  for (ListRows rows(list, {}); lines.size() < kRowsExamined && bytes < 4 * kMaxLineBytes && rows.next();) {
    if (is_like_comment(rows.text())) continue;
    bytes += lines.emplace_back(rows.text()).size();
    if (lines.size() <= 2) last_line = rows.line();
  }
  if (lines.empty()) throw Error("{} lists no images; expected a path and a label on each line", list.path);
  if (const std::optional<Dialect> dialect = best_dialect(list, lines, true)) return {*dialect, true};
  lines.resize(std::min(lines.size(), kLinesProbed));
  if (const std::optional<Dialect> dialect = best_dialect(list, lines, false)) return {*dialect, false};
  throw line_error(
      list.path, last_line,
      fmt::format(
          "found no samples: no field of {} ends like an image's name, or is a file in {}; name the images' folder "
          "with root= (--root), or what parts the fields with delimiter= (--delimiter)",
          in_quotes(lines[std::min<std::size_t>(1, lines.size() - 1)]), list.root.empty() ? "." : list.root));
}

}  // namespace stoker::dataset
