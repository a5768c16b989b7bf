#pragma once

#include <string_view>

namespace stoker::dataset {

// What a name in a header says of its column. Case, spaces, dashes and underscores do not count.
enum class Role {
  kUnknown,
  kPath,
  kLabel,      // "label" itself.
  kLikeLabel,  // "class", "target" and so on.
  kIndex,      // A row's number or id.
  kSplit,
  kOther,  // It is hardly a label: "width", "caption", "patient_id".
};

Role role_of(std::string_view name);

// "train", "val" and so on.
bool is_name_of_split(std::string_view value);

}  // namespace stoker::dataset
