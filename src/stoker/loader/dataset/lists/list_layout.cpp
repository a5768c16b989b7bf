#include "stoker/loader/dataset/lists/list_layout.h"

#include <algorithm>
#include <array>
#include <map>

#include "stoker/base/parse_number.h"
#include "stoker/loader/dataset/lists/list_dialect.h"
#include "stoker/loader/dataset/names.h"

namespace stoker::dataset {
namespace {

// Names in a header, in lower case and without spaces, dashes or underscores.
constexpr std::array<std::string_view, 16> kPathNames = {
    "path",    "file", "filename", "filepath", "image", "imagepath", "imagename", "imagefile",
    "imgpath", "img",  "fname",    "路径",     "文件",  "文件名",    "图片",      "图片路径"};
constexpr std::array<std::string_view, 17> kLabelNames = {
    "label",      "labels", "target",   "class", "classid", "classname", "classindex", "classidx", "labelid",
    "categoryid", "cls",    "category", "y",     "标签",    "类别",      "分类",       "labelname"};
constexpr std::array<std::string_view, 8> kIndexNames = {"", "unnamed:0", "index", "idx", "id", "no", "row", "序号"};

struct Row {
  std::uint64_t line = 0;
  std::string text;
  std::vector<std::string> fields;

  std::string_view at(std::size_t column) const { return column < fields.size() ? fields[column] : std::string_view(); }
};

bool is_among(std::span<const std::string_view> known, std::string_view name) {
  std::string plain = lower_case(name);
  std::erase_if(plain, [](char letter) { return std::string_view(" _-#.").find(letter) != std::string_view::npos; });
  return std::ranges::find(known, plain) != known.end();
}

class LayoutFinder {
 public:
  explicit LayoutFinder(const ListFile& list) : list_(list), found_(find_dialect(list)) {
    std::size_t bytes = 0;
    ListRows rows(list, found_.dialect);
    while (samples_.size() + above_.size() < kRowsExamined && bytes < 4 * kMaxLineBytes && rows.next()) {
      if (is_like_comment(rows.text())) continue;
      const Splitter::Fields& fields = rows.fields();
      const bool is_sample = !samples_.empty() || std::ranges::any_of(fields, [&](auto each) { return is_path(each); });
      (is_sample ? samples_ : above_)
          .push_back({rows.line(), std::string(rows.text()), {fields.begin(), fields.end()}});
      bytes += rows.text().size();
    }
    if (samples_.empty()) rows.fail("no path has come yet; say what parts the fields with delimiter= (--delimiter)");
  }

  Layout find() {
    Layout layout{.dialect = found_.dialect, .paths_have_extensions = found_.by_extension};
    std::map<std::size_t, std::size_t> rows_by_width;
    for (const Row& row : samples_) ++rows_by_width[row.fields.size()];
    columns_ = std::max_element(rows_by_width.rbegin(), rows_by_width.rend(), [](auto left, auto right) {
                 return left.second < right.second;
               })->first;
    if (is_spaced()) columns_ = found_.dialect.columns_before_path + 1 + found_.dialect.columns_after_path;
    find_header();
    layout.columns = columns_;
    layout.path_column = path_column();
    layout.label_column = label_column(layout.path_column);
    layout.first_line = first_line(layout);
    if (header_.line < layout.first_line) layout.header = header_.text;
    return layout;
  }

 private:
  bool is_spaced() const { return found_.dialect.delimiter == kSpaces; }

  bool is_path(std::string_view field) const {
    return found_.by_extension ? has_image_extension(field) : list_.has_file(field);
  }

  template <typename Test>
  std::size_t count_in(std::size_t column, Test test) const {
    return std::ranges::count_if(samples_, [&](const Row& row) { return test(row.at(column)); });
  }

  // Of the rows above the samples, the last that has a familiar name, or else the last that is as wide as they are.
  void find_header() {
    bool is_familiar = false;
    for (Row row : above_) {
      if (is_spaced()) {
        Splitter splitter;
        const Splitter::Fields& words = splitter.words(row.text);
        row.fields.assign(words.begin(), words.end());
      }
      const bool familiar = std::ranges::any_of(row.fields, [&](const std::string& name) {
        return is_among(kPathNames, name) || is_among(kLabelNames, name) ||
               (!name.empty() && (name == list_.options.path_column || name == list_.options.label_column));
      });
      // R, and pandas between spaces, give their index column no field in the header.
      const bool has_empty_end = count_in(columns_ - 1, [](auto field) { return !field.empty(); }) == 0;
      if (familiar && row.fields.size() + 1 == columns_ && !has_empty_end && is_numeric(0)) {
        row.fields.insert(row.fields.begin(), "");
      }
      if (familiar || (!is_familiar && row.fields.size() == columns_)) header_ = std::move(row);
      is_familiar = is_familiar || familiar;
    }
    if (is_familiar && !is_spaced()) columns_ = header_.fields.size();
  }

  bool is_numeric(std::size_t column) const {
    return 2 * count_in(column, [](auto field) { return parse_real(field).has_value(); }) > samples_.size();
  }

  bool counts_up(std::size_t column) const {
    const std::optional<double> first = parse_real(samples_[0].at(column));
    for (std::size_t place = 0; first && place < samples_.size(); ++place) {
      if (parse_real(samples_[place].at(column)) != *first + static_cast<double>(place)) return false;
    }
    return first.has_value();
  }

  [[noreturn]] void fail(std::string_view problem) const {
    throw line_error(list_.path, header_.fields.empty() ? samples_[0].line : header_.line, problem);
  }

  std::string describe(const std::vector<std::size_t>& columns) const {
    constexpr std::size_t kMostShown = 8;
    std::string text;
    for (const std::size_t column : std::span(columns).first(std::min(columns.size(), kMostShown))) {
      const std::string_view name = header_.at(column).empty() ? samples_[0].at(column) : header_.at(column);
      text += fmt::format("{}{} ({})", text.empty() ? "" : ", ", column, in_quotes(name));
    }
    return columns.size() > kMostShown ? text + " and more" : text;
  }

  std::vector<std::size_t> all_columns() const {
    std::vector<std::size_t> columns(columns_);
    for (std::size_t column = 0; column < columns_; ++column) columns[column] = column;
    return columns;
  }

  std::size_t named_column(const std::string& name, std::string_view option) const {
    if (const auto number = parse_number<std::size_t>(name); number && *number < columns_) return *number;
    for (std::size_t column = 0; column < columns_; ++column) {
      if (lower_case(header_.at(column)) == lower_case(name)) return column;
    }
    fail(fmt::format("{} is {}, but the columns are {}", option, in_quotes(name), describe(all_columns())));
  }

  // Keeps the columns that have one of these names, if any has.
  void prefer(std::vector<std::size_t>& columns, std::span<const std::string_view> names) const {
    const auto is_other = [&](std::size_t column) { return !is_among(names, header_.at(column)); };
    if (!std::ranges::all_of(columns, is_other)) std::erase_if(columns, is_other);
  }

  std::size_t path_column() const {
    if (!list_.options.path_column.empty()) return named_column(list_.options.path_column, "path_column");
    std::vector<std::size_t> columns = all_columns();
    const auto has_image = [&](std::size_t column) { return has_image_extension(samples_[0].at(column)); };
    if (is_spaced() && std::ranges::count_if(columns, has_image) < 2) return found_.dialect.columns_before_path;
    std::erase_if(columns, [&](std::size_t column) { return !is_path(samples_[0].at(column)); });
    if (columns.size() > 1) {
      const auto is_absent = [&](std::size_t column) { return !list_.has_file(samples_[0].at(column)); };
      if (!std::ranges::all_of(columns, is_absent)) std::erase_if(columns, is_absent);
      prefer(columns, kPathNames);
    }
    if (columns.size() == 1) return columns[0];
    fail(fmt::format("the path could be in any of the columns {}; choose one with path_column= (--path-column)",
                     describe(columns.empty() ? all_columns() : columns)));
  }

  std::optional<std::size_t> label_column(std::size_t path) const {
    const std::string& given = list_.options.label_column;
    if (given == "none") return std::nullopt;
    if (!given.empty()) return named_column(given, "label_column");
    std::vector<std::size_t> columns = all_columns();
    std::erase_if(columns, [&](std::size_t column) {
      const bool is_empty = count_in(column, [](auto field) { return !field.empty(); }) == 0;
      return column == path || (is_empty && !is_among(kLabelNames, header_.at(column)));
    });
    if (!header_.fields.empty()) {
      // Saving a table that was read with its index as a column adds one more.
      std::erase_if(columns, [&](std::size_t column) {
        const std::string_view name = header_.at(column);
        return name.starts_with("Unnamed: ") || (name.empty() && column < path && is_numeric(column));
      });
    }
    if (columns.size() > 1) {
      const std::size_t first = columns[0];
      const bool is_index =
          header_.at(first).empty() ? first < path && counts_up(first) : is_among(kIndexNames, header_.at(first));
      if (is_index) columns.erase(columns.begin());
    }
    prefer(columns, std::span(kLabelNames).first(1));
    prefer(columns, kLabelNames);
    if (columns.empty()) return std::nullopt;
    if (columns.size() == 1) {
      const std::string_view name = header_.at(columns[0]);
      if ((name.empty() || !is_among(kIndexNames, name)) && !has_image_extension(samples_[0].at(columns[0])))
        return columns[0];
      fail(
          fmt::format("column {} does not look like labels; say that it is with label_column={}, or read none with "
                      "label_column=\"none\" (--label-column)",
                      describe(columns), columns[0]));
    }
    fail(fmt::format("the label could be in any of the columns {}; choose one with label_column= (--label-column)",
                     describe(columns)));
  }

  // A sample with an unusual name must not be taken for a title.
  std::uint64_t first_line(const Layout& layout) const {
    for (const Row& row : above_) {
      const std::string_view path = row.at(layout.path_column);
      if (row.fields.size() != columns_ || row.text.starts_with('#') || is_among(kPathNames, path)) continue;
      if (list_.has_file(path)) return row.line;
      const bool has_number = layout.label_column && parse_real(row.at(*layout.label_column));
      const bool has_slash = path.find_first_of("/\\") != std::string_view::npos;
      const bool could_be_name = !found_.by_extension || path.find('.') != std::string_view::npos;
      const bool like_the_others = layout.label_column && has_number == is_numeric(*layout.label_column);
      if (like_the_others && path.find(' ') == std::string_view::npos && (has_slash || (has_number && could_be_name))) {
        throw line_error(list_.path, row.line,
                         fmt::format("{} could be a title, or a sample whose file is missing; correct it, or pass "
                                     "over it with skip_lines={} (--skip-lines)",
                                     in_quotes(row.text), row.line));
      }
    }
    return samples_[0].line;
  }

  const ListFile& list_;
  FoundDialect found_;
  std::vector<Row> above_;  // Titles and headers.
  std::vector<Row> samples_;
  Row header_;
  std::size_t columns_ = 0;
};

}  // namespace

Layout find_layout(const ListFile& list) { return LayoutFinder(list).find(); }

}  // namespace stoker::dataset
