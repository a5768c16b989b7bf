#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "stoker/loader/dataset/index/index_format.h"
#include "stoker/loader/dataset/lists/list_layout.h"

namespace stoker::dataset {

// Gives each label of a list a draft while it learns their kind, and then turns each draft into its number. Throws
// Error.
class LabelCoder {
 public:
  explicit LabelCoder(const Layout& layout);

  std::int64_t draft(std::string_view label, const ListRows& rows);
  void end_drafts();
  // For each draft, in their order.
  std::int64_t label_of(std::int64_t draft);

  About& about() { return about_; }

 private:
  struct TextHash {
    using is_transparent = void;
    std::size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
  };
  struct Example {
    std::uint64_t line;
    std::string label;
  };

  bool are_names() const {
    return list_.options.labels == "names" || layout_.label_is_folder || !list_.options.classes.empty();
  }
  std::int64_t draft_number(std::string_view number, const std::int64_t* integer, const ListRows& rows);
  void refuse_ids() const;
  void refuse_mixture(std::string_view label, bool is_number, const ListRows& rows) const;

  // Each result lasts until the next call.
  std::string_view as_name(std::string_view label);
  std::string_view as_number(std::string_view label);

  const Layout& layout_;
  const ListFile& list_;
  About about_;
  std::unordered_map<std::string, std::size_t, TextHash, std::equal_to<>> numbers_;
  std::vector<std::size_t> sorted_place_;  // Of each class, by its draft.
  std::uint64_t integers_before_reals_ = 0;
  std::string rewritten_;
  std::optional<Example> first_;
  std::optional<Example> like_thousands_;  // As "1.200" is.
  std::uint64_t count_ = 0;
  std::int64_t first_integer_ = 0;
  bool counts_up_ = true;
  std::unordered_set<std::int64_t> integers_;  // Until one comes again, or there are very many.
  bool repeats_ = false;
  bool has_plain_integer_ = false;
  bool has_sure_decimal_point_ = false;
};

}  // namespace stoker::dataset
