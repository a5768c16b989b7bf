#include "stoker/loader/dataset/lists/list_layout.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <set>

#include "stoker/base/parse_number.h"
#include "stoker/loader/dataset/lists/column_names.h"
#include "stoker/loader/dataset/lists/list_dialect.h"
#include "stoker/loader/dataset/names.h"

namespace stoker::dataset {
namespace {

using Columns = std::vector<std::size_t>;

struct Row {
  std::uint64_t line = 0;
  std::string text;
  std::vector<std::string> fields;

  std::string_view at(std::size_t column) const { return column < fields.size() ? fields[column] : std::string_view(); }
};

// Keeps the columns that pass, if any does.
template <typename Test>
void prefer(Columns& columns, Test test) {
  if (std::ranges::any_of(columns, test)) std::erase_if(columns, std::not_fn(test));
}

class LayoutFinder {
 public:
  explicit LayoutFinder(Layout& layout) : layout_(layout), list_(layout.list), options_(layout.list.options) {}

  void find() {
    read_rows();
    find_header();
    layout_.path_column = path_column();
    layout_.paths_have_extensions = !list_.has_ids && count_in(layout_.path_column, has_image_extension) > 0;
    find_label_column();
    layout_.first_line = samples_[0].line;
    for (const Row& row : above_) refuse_if_like_sample(row);
  }

 private:
  bool is_spaced() const { return layout_.dialect.delimiter == kSpaces; }
  std::size_t width() const { return layout_.names.size(); }
  Role role(std::size_t column) const { return role_of(layout_.names[column]); }
  bool is_named(std::string_view name) const {
    return !name.empty() &&
           (lower_case(name) == lower_case(options_.path_column) ||
            lower_case(name) == lower_case(options_.label_column)) &&
           !parse_number<std::size_t>(name);
  }

  // The samples start with the first row that has a path, or after a header that names the user's columns.
  void read_rows() {
    std::size_t bytes = 0;
    bool has_begun = layout_.dialect.delimiter == kJson;
    ListRows rows(list_, layout_.dialect);
    while (samples_.size() + above_.size() < kRowsExamined && bytes < 4 * kMaxLineBytes && rows.next()) {
      if (is_like_comment(rows.text())) continue;
      const Splitter::Fields& fields = rows.fields();
      // With ids such as 0.jpg, pandas' header of numbers would be a sample.
      const bool is_pandas = above_.empty() && rows.text().starts_with(",0,1") && samples_.empty();
      has_begun =
          has_begun || (!is_pandas && std::ranges::any_of(fields, [&](auto each) { return list_.is_path(each); }));
      (has_begun ? samples_ : above_)
          .push_back({rows.line(), std::string(rows.text()), {fields.begin(), fields.end()}});
      has_begun =
          has_begun || (list_.has_ids && std::ranges::any_of(fields, [&](auto each) { return is_named(each); }));
      bytes += rows.text().size();
    }
    if (samples_.empty()) rows.fail("no path has come yet; say what parts the fields with delimiter= (--delimiter)");
    line_ = samples_[0].line;
  }

  template <typename Test>
  std::size_t count_in(std::size_t column, Test test) const {
    return std::ranges::count_if(samples_, [&](const Row& row) { return test(row.at(column)); });
  }
  bool is_empty(std::size_t column) const {
    return count_in(column, [](auto field) { return !field.empty(); }) == 0;
  }
  bool is_numeric(std::size_t column) const {
    return 2 * count_in(column, [](auto field) { return parse_real(field).has_value(); }) > samples_.size();
  }
  bool counts_up(std::size_t column) const {
    std::optional<double> next = parse_real(samples_[0].at(column));
    return next && count_in(column, [&](auto field) { return parse_real(field) == (*next)++; }) == samples_.size();
  }

  std::size_t commonest_width() const {
    if (is_spaced()) return layout_.dialect.columns_before_path + 1 + layout_.dialect.columns_after_path;
    std::map<std::size_t, std::size_t, std::greater<>> rows_by_width;
    for (const Row& row : samples_) ++rows_by_width[row.fields.size()];
    return std::ranges::max_element(rows_by_width, {}, [](const auto& each) { return each.second; })->first;
  }

  // Of the rows above the samples, the last that has a familiar name, or else the last that is as wide as they are.
  void find_header() {
    const std::size_t columns = commonest_width();
    layout_.names = layout_.dialect.keys;
    bool was_familiar = false;
    for (const Row& row : above_) {
      // Between spaces, any sentence has fields. And comments may run over several lines.
      if (is_spaced() && (&row != &above_.back() || (row.text.starts_with('#') && above_.size() > 1))) continue;
      std::vector<std::string> names = row.fields;
      if (Splitter splitter; is_spaced()) {
        const Splitter::Fields& words = splitter.words(row.text);
        names.assign(words.begin(), words.end());
      }
      const bool is_familiar = std::ranges::any_of(names, [&](const std::string& name) {
        const Role its = role_of(name);
        return is_named(name) ||
               (names.size() > 1 && (its == Role::kPath || its == Role::kLabel || its == Role::kLikeLabel));
      });
      if (names.size() + 1 == columns && (is_familiar || columns > 3) && lacks_first_name(names))
        names.insert(names.begin(), "");
      const bool fits = names.size() == columns;
      // Between spaces, a title such as "Training set" has fields too.
      if (is_spaced() ? !fits || (!is_familiar && columns < 4) : !is_familiar && (!fits || was_familiar)) continue;
      was_familiar = is_familiar;
      layout_.names = std::move(names);
      layout_.header = row.text;
      line_ = row.line;
    }
    if (!was_familiar) layout_.names.resize(columns);
  }

  // For a header that is one name short. R, pandas between spaces and CelebA give the first column none. But a name
  // for the paths that stands over them shows that it is the rows that have a field too many.
  bool lacks_first_name(const std::vector<std::string>& names) const {
    for (std::size_t column = 0; column < names.size(); ++column) {
      const Role its = role_of(names[column]);
      const bool names_paths = its == Role::kPath || its == Role::kIndex || names[column] == options_.path_column;
      if (names_paths && list_.is_path(samples_[0].at(column))) return false;
    }
    return !is_empty(names.size()) && (list_.is_path(samples_[0].at(0)) || is_numeric(0));
  }

  [[noreturn]] void fail(std::string_view problem) const { throw line_error(list_.path, line_, problem); }

  std::string describe(const Columns& columns) const {
    constexpr std::size_t kMostShown = 8;
    std::string text;
    for (const std::size_t column : std::span(columns).first(std::min(columns.size(), kMostShown))) {
      const std::string_view name = layout_.names[column].empty() ? samples_[0].at(column) : layout_.names[column];
      text += fmt::format("{}{} ({})", text.empty() ? "" : ", ", column, in_quotes(name));
    }
    return columns.size() > kMostShown ? text + " and more" : text;
  }

  Columns all_columns() const {
    Columns columns(width());
    std::iota(columns.begin(), columns.end(), 0);
    return columns;
  }

  std::size_t named_column(const std::string& name, std::string_view option) const {
    if (const auto number = parse_number<std::size_t>(name); number && *number < width()) return *number;
    Columns columns = all_columns();
    std::erase_if(columns, [&](std::size_t column) { return lower_case(layout_.names[column]) != lower_case(name); });
    prefer(columns, [&](std::size_t column) { return layout_.names[column] == name; });
    if (columns.size() == 1) return columns[0];
    fail(fmt::format(
        "{} is {}, but the {}columns are {}", option, in_quotes(name),
        above_.empty() || !layout_.header.empty() ? "" : "header does not have a name for each column, and the ",
        describe(columns.empty() ? all_columns() : columns)));
  }

  // How many different files the column names in the first rows.
  std::size_t files_in(std::size_t column) const {
    constexpr std::size_t kRowsProbed = 12;
    std::set<std::string_view> files;
    for (const Row& row : std::span(samples_).first(std::min(samples_.size(), kRowsProbed))) {
      if (list_.has_file(row.at(column))) files.insert(row.at(column));
    }
    return files.size();
  }

  std::size_t path_column() const {
    if (!options_.path_column.empty()) return named_column(options_.path_column, "path_column");
    Columns columns = all_columns();
    const auto has_names = [&](std::size_t column) {
      return !list_.has_ids && has_image_extension(samples_[0].at(column));
    };
    prefer(columns, has_names);
    if (columns.size() > 1) {
      std::vector<std::size_t> files(width());
      for (const std::size_t column : columns) files[column] = files_in(column);
      prefer(columns, [&](std::size_t column) { return files[column] > 0; });
      prefer(columns, [&](std::size_t column) { return role(column) == Role::kPath; });
      // Where ids are numbers, so may labels and an index be.
      const std::size_t most = std::ranges::max(files);
      prefer(columns, [&](std::size_t column) { return list_.has_ids && role(column) == Role::kIndex; });
      prefer(columns, [&](std::size_t column) { return list_.has_ids && files[column] == most; });
    }
    if (columns.size() == 1) return columns[0];
    fail(fmt::format("the path could be in any of the columns {}; choose one with path_column= (--path-column)",
                     describe(columns)));
  }

  bool is_split(std::size_t column) const {
    return role(column) == Role::kSplit || count_in(column, is_name_of_split) == samples_.size();
  }

  void find_label_column() {
    const std::size_t path = layout_.path_column;
    if (options_.label_column == "none") return;
    if (options_.label_column == "folder" && std::ranges::count(layout_.names, "folder") == 0) {
      layout_.label_column = path;
      layout_.label_is_folder = true;
      return;
    }
    if (!options_.label_column.empty()) {
      layout_.label_column = named_column(options_.label_column, "label_column");
      return;
    }
    Columns columns;
    Columns empty;
    for (const std::size_t column : all_columns()) {
      // pandas writes its index without a name, and gives it one when it reads that.
      const std::string& name = layout_.names[column];
      const bool is_index = name.starts_with("Unnamed: ") ||
                            (name.empty() && !layout_.header.empty() && column < path && is_numeric(column));
      if (column != path && !is_index) (is_empty(column) && !is_label(column) ? empty : columns).push_back(column);
    }
    prefer(columns, [&](std::size_t column) { return role(column) == Role::kLabel; });
    prefer(columns, [&](std::size_t column) { return is_label(column); });
    prefer(columns, [&](std::size_t column) {
      return role(column) != Role::kIndex && !is_split(column) && (column != 0 || !counts_up(column));
    });
    if (columns.size() > 1) {
      const bool may_be_one = layout_.dialect.columns_after_path > 1 && layout_.header.empty();
      fail(fmt::format("the label could be in any of the columns {}; choose one with label_column= (--label-column){}",
                       describe(columns),
                       may_be_one ? R"(, or take the words as one name with labels="names" (--labels names))" : ""));
    }
    if (columns.empty()) {
      layout_.must_be_empty = empty;
      return;
    }
    const std::size_t column = columns[0];
    layout_.label_column = column;
    layout_.label_is_guess = !is_label(column);
    if (has_image_extension(samples_[0].at(column))) layout_.refuse_label(line_, column, "holds paths");
    if (layout_.label_is_guess && is_split(column))
      layout_.refuse_label(line_, column, "seems to say which split a sample is in");
    if (layout_.label_is_guess && role(column) != Role::kUnknown)
      layout_.refuse_label(line_, column, "does not look like labels");
  }

  bool is_label(std::size_t column) const { return role(column) == Role::kLabel || role(column) == Role::kLikeLabel; }

  // A sample with an unusual name, or an id whose file is missing, must not be taken for a title or a header.
  void refuse_if_like_sample(const Row& row) const {
    const std::string_view path = row.at(layout_.path_column);
    if (row.fields.size() != width() || row.text.starts_with('#') || row.text.starts_with(",0") ||
        path.find(' ') != std::string_view::npos || role_of(path) != Role::kUnknown || is_named(path)) {
      return;
    }
    const std::string_view label = layout_.label_column ? row.at(*layout_.label_column) : "";
    const bool has_number = parse_real(label).has_value();
    if (layout_.label_column && has_number != is_numeric(*layout_.label_column)) return;
    const auto has_any = [&](std::string_view marks) { return path.find_first_of(marks) != std::string_view::npos; };
    const bool has_their_label =
        layout_.label_column && count_in(*layout_.label_column, [&](auto each) { return each == label; }) > 0;
    if (layout_.paths_have_extensions ? !layout_.label_column || !(has_any("/\\") || (has_number && has_any(".")))
                                      : !has_number && !has_their_label && !has_any("/\\0123456789")) {
      return;
    }
    throw line_error(list_.path, row.line,
                     fmt::format("{} could be a title, or a sample whose file is missing; correct it, or pass over it "
                                 "with skip_lines={} (--skip-lines)",
                                 in_quotes(row.text), row.line));
  }

  Layout& layout_;
  const ListFile& list_;
  const ListOptions& options_;
  std::vector<Row> above_;  // Titles and headers.
  std::vector<Row> samples_;
  std::uint64_t line_ = 0;  // Of the header, or of the first sample.
};

}  // namespace

std::string Layout::describe(std::size_t column) const {
  return names[column].empty() ? std::to_string(column) : fmt::format("{} ({})", column, in_quotes(names[column]));
}

std::string Layout::option_for(std::size_t column) const {
  return names[column].empty() || parse_number<std::size_t>(names[column]) ? std::to_string(column) : names[column];
}

void Layout::refuse_label(std::uint64_t line, std::size_t column, std::string_view why) const {
  throw line_error(
      list.path, line,
      fmt::format(
          R"(column {} {}; say that it holds the labels with label_column={}, or read none with label_column="none" (--label-column))",
          describe(column), why, column));
}

Layout find_layout(const ListFile& list, bool may_have_ids) {
  Layout layout{.list = list};
  layout.dialect = find_dialect(layout.list, may_have_ids);
  LayoutFinder(layout).find();
  return layout;
}

}  // namespace stoker::dataset
