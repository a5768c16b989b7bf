#include "stoker/loader/dataset/lists/list_file.h"

#include <algorithm>

#include "stoker/loader/dataset/lists/list_labels.h"
#include "stoker/loader/dataset/lists/list_layout.h"
#include "stoker/loader/dataset/names.h"

namespace stoker::dataset {
namespace {

constexpr std::string_view kEncodingAdvice =
    "it is not UTF-8; name the file's encoding with encoding= (--encoding), such as gbk or cp1252";

// The samples of a list.
class ListSamples {
 public:
  ListSamples(const ListFile& list, const Layout& layout) : list_(list), layout_(layout), rows_(list, layout.dialect) {}

  bool next() {
    while (rows_.next()) {
      const bool has_hash = rows_.text().starts_with('#');
      if ((rows_.line() < layout_.first_line && !has_hash) || rows_.text() == layout_.header) continue;
      path_ = field(layout_.path_column);
      label_ = layout_.label_column ? field(*layout_.label_column) : "";
      if (layout_.dialect.delimiter == kSpaces && layout_.label_column == 0 && layout_.path_column == 1) widen_label();
      if (!has_hash || !is_comment()) return true;
    }
    return false;
  }

  std::string_view path() const { return path_; }
  std::string_view label() const { return label_; }
  const ListRows& rows() const { return rows_; }

  // Throws Error if the sample does not fit the layout.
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

 private:
  std::string_view field(std::size_t column) const {
    return column < rows_.fields().size() ? rows_.fields()[column] : "";
  }

  // For a row that starts with '#', as a file's name or a label may.
  bool is_comment() const {
    const bool starts_with_path = path_.starts_with('#');
    if (starts_with_path && list_.has_file(path_)) return false;
    if (is_like_comment(rows_.text()) || rows_.line() < layout_.first_line) return true;
    if (!starts_with_path) return !has_image_extension(path_) && !list_.has_file(path_);
    if (!has_image_extension(path_) || list_.has_file(path_.substr(1))) return true;
    rows_.fail(
        fmt::format("{} could be a comment, or a sample whose file is missing; for a comment, put a space after the #",
                    in_quotes(rows_.text())));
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

  const ListFile& list_;
  const Layout& layout_;
  ListRows rows_;
  Splitter splitter_;
  std::string_view path_;
  std::string_view label_;
};

}  // namespace

About read_list(const ListFile& list, IndexWriter& writer, Progress& progress) {
  constexpr std::uint64_t kLinesBetweenUpdates = 1 << 14;
  const Layout layout = find_layout(list);
  LabelCoder labels(list, layout.label_column.has_value());
  progress.start("indexing", "lines");

  std::uint64_t count = 0;
  for (ListSamples samples(list, layout); samples.next();) {
    samples.check();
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
