#include "stoker/loader/dataset/lists/list_file.h"

#include <algorithm>
#include <filesystem>

#include "stoker/loader/dataset/index/stamp.h"
#include "stoker/loader/dataset/lists/list_labels.h"
#include "stoker/loader/dataset/names.h"

namespace stoker::dataset {
namespace {

constexpr std::string_view kNoLabelAdvice = R"(read no labels with label_column="none" (--label-column none))";

// The samples of a list.
class ListSamples {
 public:
  explicit ListSamples(const Layout& layout) : list_(layout.list), layout_(layout), rows_(list_, layout.dialect) {}

  bool next() {
    while (rows_.next()) {
      const bool has_hash = rows_.text().starts_with('#');
      if ((rows_.line() < layout_.first_line && !has_hash) || rows_.text() == layout_.header) continue;
      path_ = field(layout_.path_column);
      label_ = layout_.label_column ? field(*layout_.label_column) : "";
      if (layout_.label_is_folder) label_ = folder();
      if (!has_hash || !is_comment()) return true;
    }
    return false;
  }

  std::string_view label() const { return label_; }
  std::string_view folder() const {
    const std::size_t slash = path_.find_last_of("/\\");
    const std::string_view folders = path_.substr(0, slash == std::string_view::npos ? 0 : slash);
    return folders.substr(folders.find_last_of("/\\") + 1);
  }
  const ListRows& rows() const { return rows_; }

  void assign_name(std::string& name) const {
    if (list_.name_of(path_, name)) return;
    rows_.fail(
        fmt::format("no image in {} is named {} and an extension; correct the line, or name the extension with "
                    "extension= (--extension)",
                    list_.root.empty() ? "." : list_.root, in_quotes(path_)));
  }

  // Throws Error if the sample does not fit the layout.
  void check() const {
    check_fields();
    const bool is_path = layout_.paths_have_extensions ? list_.is_path(path_) : !path_.empty();
    if (!is_path || (rows_.quotes().has_closed_quote() && path_.find('\n') != std::string_view::npos)) {
      rows_.fail(fmt::format("expected an image's path in column {} of {}; correct the line, or put \"# \" before it",
                             layout_.describe(layout_.path_column), in_quotes(rows_.text())));
    }
    if (path_.size() > kMaxNameBytes) rows_.fail(fmt::format("the path is over {} bytes long", kMaxNameBytes));
    if (layout_.label_column && label_.empty())
      rows_.fail(fmt::format("{} has no label; give it one, or {}", in_quotes(path_), kNoLabelAdvice));
    if (label_ == kJson) {
      rows_.fail(
          fmt::format("column {} holds an array or an object, and a label is one number or name; choose another, or {}",
                      layout_.describe(*layout_.label_column), kNoLabelAdvice));
    }
  }

  // For an id, such as "a" where there are "a.jpg" and its mask "a.png".
  void refuse_two_files() const {
    const std::vector<std::string> names = list_.files_of_id(path_);
    if (names.size() < 2) return;
    rows_.fail(fmt::format("{} could mean {} or {}; choose with extension= (--extension)", in_quotes(path_),
                           in_quotes(names[0]), in_quotes(names[1])));
  }

 private:
  std::string_view field(std::size_t column) const {
    return column < rows_.fields().size() ? rows_.fields()[column] : "";
  }

  void check_fields() const {
    const Splitter::Fields& fields = rows_.fields();
    const std::size_t columns = layout_.names.size();
    const bool has_more =
        fields.size() > columns && !std::ranges::all_of(std::span(fields).subspan(columns), &std::string_view::empty);
    // Between spaces, nothing shows which field is missing.
    if (has_more || (fields.size() < columns && columns > 2 && layout_.dialect.delimiter == kSpaces)) {
      rows_.fail(fmt::format("expected {} fields, found {} in {}; {}", columns, fields.size(), in_quotes(rows_.text()),
                             has_more ? "put quotes around a field that holds " + in_quotes(layout_.dialect.delimiter)
                                      : "fill in the others"));
    }
    const bool is_cut_short =
        label_.starts_with('"') && rows_.quotes().has_open_quote() && rows_.quotes().has_closed_quote();
    if (is_cut_short || (path_.starts_with('"') && !list_.has_file(path_))) {
      rows_.fail("a quote opens here and is never closed");
    }
    for (const std::size_t column : layout_.must_be_empty) {
      if (field(column).empty()) continue;
      rows_.fail(fmt::format("{} may be a label, but the rows above have none; give each one, or {}",
                             in_quotes(field(column)), kNoLabelAdvice));
    }
  }

  // For a row that starts with '#', as a file's name or a label may.
  bool is_comment() const {
    const bool starts_with_path = path_.starts_with('#');
    if (starts_with_path && list_.has_file(path_)) return false;
    if (is_like_comment(rows_.text()) || rows_.line() < layout_.first_line) return true;
    if (!starts_with_path) return !list_.is_path(path_);
    if (!has_image_extension(path_) || list_.has_file(path_.substr(1))) return true;
    rows_.fail(
        fmt::format("{} could be a comment, or a sample whose file is missing; for a comment, put a space after the #",
                    in_quotes(rows_.text())));
  }

  const ListFile& list_;
  const Layout& layout_;
  ListRows rows_;
  std::string_view path_;
  std::string_view label_;
};

// A reading that the disk did not bear out lasts only until the first file is there, however it is spelled.
void watch_missing_file(const ListFile& list, const std::string& name, About& about) {
  const std::string path = std::filesystem::absolute(list.root.empty() ? "." : list.root).native() + '/' + name;
  if (stamp_of(join_path(list.root, name)) == kMissingStamp && stamp_of(path) == kMissingStamp)
    about.sources.push_back({path, kMissingStamp});
}

}  // namespace

About read_list(const ListFile& list, IndexWriter& writer, Progress& progress) {
  constexpr std::uint64_t kLinesBetweenUpdates = 1 << 12;
  constexpr std::uint64_t kIdsProbed = 12;
  const Layout layout = find_layout(list);
  LabelCoder labels(layout);
  progress.start("indexing", "lines");

  const bool finds_extensions = layout.list.has_ids && list.options.extension.empty();
  const bool seeks_labels = layout.list.has_ids && !layout.label_column && list.options.label_column.empty();
  std::string name;
  std::string first_folder;
  for (ListSamples samples(layout); samples.next();) {
    samples.check();
    samples.assign_name(name);
    if (writer.size() == 0) {
      watch_missing_file(list, name, labels.about());
      first_folder = samples.folder();
    }
    if (finds_extensions && writer.size() < kIdsProbed) samples.refuse_two_files();
    // As in Food-101's lists.
    if (seeks_labels && samples.folder() != first_folder) {
      samples.rows().fail(fmt::format(
          R"(the samples have no labels but their folders; take those as classes with label_column="folder", or {})",
          kNoLabelAdvice));
    }
    writer.add_draft(name, layout.label_column ? labels.draft(samples.label(), samples.rows()) : -1);
    if (writer.size() % kLinesBetweenUpdates == 0) progress.update(writer.size(), samples.rows().share_read());
  }
  labels.end_drafts();
  writer.relabel([&](std::int64_t draft) { return labels.label_of(draft); });
  progress.finish(writer.size());
  return std::move(labels.about());
}

}  // namespace stoker::dataset
