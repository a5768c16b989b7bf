#include "stoker/dataset/list_file.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <unordered_map>

#include "stoker/dataset/list_layout.h"
#include "stoker/dataset/names.h"

namespace stoker::dataset {
namespace {

constexpr std::string_view kEncodingAdvice =
    "it is not UTF-8; name the file's encoding with encoding= (--encoding), such as gbk or cp1252";

// The samples of a list, each checked against its layout.
class ListSamples {
 public:
  ListSamples(const ListFile& list, const Layout& layout) : list_(list), layout_(layout), rows_(list, layout.dialect) {}

  bool next() {
    while (rows_.next()) {
      if (rows_.line() < layout_.first_line || rows_.text() == layout_.header) continue;
      path_ = field(layout_.path_column);
      label_ = layout_.label_column ? field(*layout_.label_column) : "";
      if (layout_.dialect.delimiter == kSpaces && layout_.label_column == 0 && layout_.path_column == 1) widen_label();
      if (rows_.text().starts_with('#') && !list_.has_file(path())) continue;
      check();
      return true;
    }
    return false;
  }

  std::string_view path() const { return path_; }
  std::string_view label() const { return label_; }
  const ListRows& rows() const { return rows_; }

 private:
  std::string_view field(std::size_t column) const {
    return column < rows_.fields().size() ? rows_.fields()[column] : "";
  }

  // In "tabby cat my/a.jpg", only the files can say where the name ends.
  void widen_label() {
    constexpr std::size_t kMostWords = 12;
    if (path_.find(' ') == std::string_view::npos || parse_real(label_) || list_.has_file(path_)) return;
    const std::size_t count = splitter_.words(rows_.text()).size();
    for (std::size_t first = 2; first < std::min(count, kMostWords); ++first) {
      if (!list_.has_file(splitter_.phrase(first, count - 1))) continue;
      label_ = splitter_.phrase(0, first - 1);
      path_ = splitter_.phrase(first, count - 1);
      return;
    }
  }

  void check() const {
    const Splitter::Fields& fields = rows_.fields();
    for (std::size_t column = layout_.columns; column < fields.size(); ++column) {
      if (fields[column].empty()) continue;
      rows_.fail(fmt::format("expected {} fields, found {} in {}; put quotes around a field that holds {}",
                             layout_.columns, fields.size(), in_quotes(rows_.text()),
                             in_quotes(layout_.dialect.delimiter)));
    }
    const bool is_path = layout_.paths_have_extensions ? has_image_extension(path()) : !path().empty();
    if ((!is_path && !list_.has_file(path())) || path().find('\n') != std::string_view::npos) {
      rows_.fail(fmt::format("expected an image's path in column {} of {}; correct the line, or put \"# \" before it",
                             layout_.path_column, in_quotes(rows_.text())));
    }
    if (path().size() > kMaxNameBytes) rows_.fail(fmt::format("the path is over {} bytes long", kMaxNameBytes));
    if (!is_utf8(label()) || (!is_utf8(path()) && !list_.has_file(path()))) rows_.fail(kEncodingAdvice);
    if (layout_.label_column && label().empty()) {
      rows_.fail(
          fmt::format("{} has no label; give it one, or read no labels with label_column=\"none\" "
                      "(--label-column none)",
                      in_quotes(path())));
    }
  }

  const ListFile& list_;
  const Layout& layout_;
  ListRows rows_;
  Splitter splitter_;
  std::string_view path_;
  std::string_view label_;
};

// Also "3.0", as which pandas writes whole numbers in a column that once had a gap.
std::optional<std::int64_t> parse_integer(std::string_view text) {
  std::int64_t value = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (failure == std::errc() && end == text.data() + text.size()) return value;
  const std::optional<double> real = parse_real(text);
  if (!real || std::abs(*real) > 0x1p53 || *real != std::trunc(*real)) return std::nullopt;
  return static_cast<std::int64_t>(*real);
}

struct TextHash {
  using is_transparent = void;
  std::size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
};

// Sees every label once to learn their kind, and then turns each into its number.
class LabelCoder {
 public:
  LabelCoder(const ListOptions& options, bool has_labels) : options_(options) {
    if (!options.labels.empty() && options.labels != "names" && options.labels != "numbers") {
      throw Error("labels should be \"numbers\" or \"names\", but is {}", in_quotes(options.labels));
    }
    for (const std::string& name : options.classes) {
      if (!numbers_.emplace(name, about_.classes.size()).second) throw Error("classes has {} twice", in_quotes(name));
      about_.classes.push_back({name});
    }
    if (has_labels) about_.labels = are_names() ? Labels::kClasses : Labels::kIntegers;
  }

  void survey(std::string_view label, const ListRows& rows) {
    if (!are_names()) {
      const bool is_integer = parse_integer(label).has_value();
      const bool is_number = is_integer || parse_real(label);
      if (first_line_ == 0) {
        first_line_ = rows.line();
        first_label_ = label;
        if (!is_number) about_.labels = Labels::kClasses;
      }
      refuse_mixture(label, is_number, rows);
      if (is_number && !is_integer) about_.labels = Labels::kReals;
      if (is_number) return;
    }
    if (numbers_.contains(label)) return;
    if (!options_.classes.empty()) rows.fail(fmt::format("the label {} is not among classes=", in_quotes(label)));
    numbers_.emplace(label, 0);
  }

  void end_survey() {
    if (!options_.classes.empty()) return;
    std::vector<std::string_view> names;
    names.reserve(numbers_.size());
    for (const auto& [name, number] : numbers_) names.push_back(name);
    sort_as_python(names);
    for (const std::string_view name : names) {
      numbers_.find(name)->second = about_.classes.size();
      about_.classes.push_back({std::string(name)});
    }
  }

  std::int64_t code(std::string_view label, const ListRows& rows) {
    if (about_.labels == Labels::kNone) return -1;
    if (about_.labels == Labels::kClasses) {
      if (const auto found = numbers_.find(label); found != numbers_.end()) {
        ++about_.classes[found->second].number;
        return static_cast<std::int64_t>(found->second);
      }
    } else if (about_.labels == Labels::kReals) {
      if (const std::optional<double> real = parse_real(label)) return std::bit_cast<std::int64_t>(*real);
    } else if (const std::optional<std::int64_t> integer = parse_integer(label)) {
      if (*integer >= 0)
        about_.integer_bound = std::max(about_.integer_bound, static_cast<std::uint64_t>(*integer) + 1);
      return *integer;
    }
    rows.fail("the file changed while it was being read; try again");
  }

  About& about() { return about_; }

 private:
  bool are_names() const { return options_.labels == "names" || !options_.classes.empty(); }

  void refuse_mixture(std::string_view label, bool is_number, const ListRows& rows) const {
    constexpr std::string_view kAdvice =
        "correct it, or take every label as a name with labels=\"names\" (--labels names)";
    if (!is_number && options_.labels == "numbers")
      rows.fail(fmt::format("the label {} is no number", in_quotes(label)));
    if (!is_number && label.find_first_not_of("0123456789,.; -") == std::string_view::npos &&
        label.find_first_of(",; ") != std::string_view::npos) {
      rows.fail(fmt::format("the label {} could be one number or several; {}", in_quotes(label), kAdvice));
    }
    if (is_number == (about_.labels == Labels::kClasses)) {
      rows.fail(fmt::format("the label {} is a {}, but {} on line {} is a {}; {}", in_quotes(label),
                            is_number ? "number" : "name", in_quotes(first_label_), first_line_,
                            is_number ? "name" : "number", kAdvice));
    }
  }

  const ListOptions& options_;
  About about_;
  std::unordered_map<std::string, std::size_t, TextHash, std::equal_to<>> numbers_;
  std::uint64_t first_line_ = 0;
  std::string first_label_;
};

}  // namespace

About read_list(const ListFile& list, IndexWriter& writer, Progress& progress) {
  constexpr std::uint64_t kLinesBetweenUpdates = 1 << 14;
  const Layout layout = find_layout(list);
  LabelCoder labels(list.options, layout.label_column.has_value());
  progress.start("indexing", "lines");

  std::uint64_t count = 0;
  for (ListSamples samples(list, layout); samples.next();) {
    if (layout.label_column) labels.survey(samples.label(), samples.rows());
    if (++count % kLinesBetweenUpdates == 0) progress.update(count, samples.rows().share_read() / 2);
  }
  labels.end_survey();

  Entry entry;
  for (ListSamples samples(list, layout); samples.next();) {
    assign_path(entry.name, samples.path());
    entry.label = labels.code(samples.label(), samples.rows());
    writer.add(entry);
    if (writer.size() % kLinesBetweenUpdates == 0) progress.update(count, (1 + samples.rows().share_read()) / 2);
  }
  progress.finish(writer.size());
  return std::move(labels.about());
}

}  // namespace stoker::dataset
