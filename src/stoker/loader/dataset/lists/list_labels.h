#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "stoker/loader/dataset/index/index_format.h"
#include "stoker/loader/dataset/lists/list_rows.h"

namespace stoker::dataset {

// Sees every label of a list once to learn their kind, and then turns each into its number. Throws Error.
class LabelCoder {
 public:
  LabelCoder(const ListFile& list, bool has_labels);

  void survey(std::string_view label, const ListRows& rows);
  void end_survey();
  std::int64_t code(std::string_view label, const ListRows& rows);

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

  bool are_names() const { return list_.options.labels == "names" || !list_.options.classes.empty(); }
  void survey_number(std::string_view number, const ListRows& rows);
  void refuse_mixture(std::string_view label, bool is_number, const ListRows& rows) const;

  // Each result lasts until the next call.
  std::string_view as_name(std::string_view label);
  std::string_view as_number(std::string_view label);

  const ListFile& list_;
  About about_;
  std::unordered_map<std::string, std::size_t, TextHash, std::equal_to<>> numbers_;
  std::string rewritten_;
  std::optional<Example> first_;
  std::optional<Example> like_thousands_;  // As "1.200" is.
  bool has_plain_integer_ = false;
  bool has_sure_decimal_point_ = false;
};

}  // namespace stoker::dataset
