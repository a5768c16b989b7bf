#include "stoker/loader/dataset/lists/list_labels.h"

#include <algorithm>
#include <cmath>

#include "stoker/base/parse_number.h"
#include "stoker/base/text.h"
#include "stoker/loader/dataset/names.h"

namespace stoker::dataset {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
constexpr std::string_view kNamesAdvice = "take every label as a name with labels=\"names\" (--labels names)";
constexpr std::string_view kDecimalAdvice = "name the decimal mark with decimal= (--decimal)";

// Also "3.0", as which pandas writes whole numbers in a column that once had a gap.
std::optional<std::int64_t> parse_integer(std::string_view text) {
  if (const auto whole = parse_number<std::int64_t>(text)) return whole;
  const std::optional<double> real = parse_real(text);
  if (!real || std::abs(*real) > 0x1p53 || *real != std::trunc(*real)) return std::nullopt;
  return static_cast<std::int64_t>(*real);
}

// A Chinese keyboard gives full-width digits, and a word processor a real minus sign.
char32_t as_ascii(char32_t character) {
  if (character >= U'！' && character <= U'～') return character - U'！' + '!';
  return character == U'−' ? '-' : character;
}

}  // namespace

LabelCoder::LabelCoder(const Layout& layout) : layout_(layout), list_(layout.list) {
  const ListOptions& options = list_.options;
  if (!options.labels.empty() && options.labels != "names" && options.labels != "numbers") {
    throw Error(R"(labels should be "numbers" or "names", but is {})", in_quotes(options.labels));
  }
  if (!options.decimal.empty() && options.decimal != "." && options.decimal != ",") {
    throw Error(R"(decimal should be "." or ",", but is {})", in_quotes(options.decimal));
  }
  for (const std::string& name : options.classes) {
    if (!numbers_.emplace(as_name(name), about_.classes.size()).second)
      throw Error("classes has {} twice", in_quotes(name));
    about_.classes.push_back({name});
  }
  if (layout.label_column) about_.labels = are_names() ? Labels::kClasses : Labels::kIntegers;
}

// Two names that look the same must not be two classes.
std::string_view LabelCoder::as_name(std::string_view label) {
  if (label.find(kNoBreakSpace) == kNowhere) return label;
  rewritten_.clear();
  for (std::size_t end = 0; (end = label.find(kNoBreakSpace)) != kNowhere;
       label.remove_prefix(end + kNoBreakSpace.size())) {
    rewritten_.append(label.substr(0, end)).push_back(' ');
  }
  return rewritten_.append(label);
}

std::string_view LabelCoder::as_number(std::string_view label) {
  const std::string& decimal = list_.options.decimal;
  if (decimal.empty() && std::ranges::all_of(label, [](unsigned char byte) { return byte < 0x80; })) return label;
  rewritten_.clear();
  for (std::string_view rest = label; !rest.empty();) {
    const char32_t character = as_ascii(take_character(rest));
    const bool is_mark = std::u32string_view(U"., '\u00A0\u202F").find(character) != kNowhere;
    if (is_mark && !decimal.empty()) {
      if (character == static_cast<char32_t>(decimal[0])) rewritten_ += '.';
    } else if (character < 0x80) {
      rewritten_ += static_cast<char>(character);
    } else {
      return label;
    }
  }
  return rewritten_;
}

std::int64_t LabelCoder::draft(std::string_view label, const ListRows& rows) {
  ++count_;
  auto known = numbers_.empty() ? numbers_.end() : numbers_.find(as_name(label));
  if (known == numbers_.end() && !are_names()) {
    const std::string_view number = as_number(label);
    const std::optional<std::int64_t> value = parse_integer(number);
    const std::int64_t* integer = value ? &*value : nullptr;
    const bool is_number = integer != nullptr || parse_real(number);
    if (!first_ && !is_number) about_.labels = Labels::kClasses;
    if (!first_) first_ = {rows.line(), std::string(label)};
    refuse_mixture(label, is_number, rows);
    if (is_number) return draft_number(number, integer, rows);
  }
  if (known == numbers_.end()) {
    if (!list_.options.classes.empty()) rows.fail(fmt::format("the label {} is not among classes=", in_quotes(label)));
    known = numbers_.emplace(as_name(label), about_.classes.size()).first;
    about_.classes.push_back({known->first});
  }
  ++about_.classes[known->second].number;
  return static_cast<std::int64_t>(known->second);
}

std::int64_t LabelCoder::draft_number(std::string_view number, const std::int64_t* integer, const ListRows& rows) {
  constexpr std::size_t kMostRemembered = 1 << 16;
  if (integer == nullptr && about_.labels != Labels::kReals) {
    about_.labels = Labels::kReals;
    integers_before_reals_ = count_ - 1;
  }
  if (count_ == 1 && integer != nullptr) first_integer_ = *integer;
  counts_up_ = counts_up_ && integer != nullptr && static_cast<std::uint64_t>(*integer) - first_integer_ == count_ - 1;
  if (integer != nullptr && !repeats_ && layout_.label_is_guess)
    repeats_ = integers_.size() < kMostRemembered ? !integers_.insert(*integer).second : integers_.contains(*integer);
  const std::size_t point = number.find('.');
  if (point == kNowhere) {
    has_plain_integer_ = true;
  } else if (point == 0 || point > 3 || number[0] == '0' || number.size() != point + 4) {
    has_sure_decimal_point_ = true;
  } else if (!like_thousands_) {
    like_thousands_ = {rows.line(), std::string(number)};
  }
  if (integer != nullptr && about_.labels != Labels::kReals) return *integer;
  return std::bit_cast<std::int64_t>(parse_real(number).value_or(0));
}

void LabelCoder::refuse_mixture(std::string_view label, bool is_number, const ListRows& rows) const {
  if (!is_number && label[0] <= ';' && label.find_first_not_of("0123456789,.; -") == kNowhere &&
      label.find_first_of(",; ") != kNowhere) {
    rows.fail(fmt::format("the label {} could be one number or several; {}, or {}", in_quotes(label), kDecimalAdvice,
                          kNamesAdvice));
  }
  if (!is_number && list_.options.labels == "numbers")
    rows.fail(fmt::format("the label {} is no number", in_quotes(label)));
  if (is_number == (about_.labels == Labels::kClasses)) {
    rows.fail(fmt::format("the label {} is a {}, but {} on line {} is a {}; correct one, or {}", in_quotes(label),
                          is_number ? "number" : "name", in_quotes(first_->label), first_->line,
                          is_number ? "name" : "number", kNamesAdvice));
  }
}

// Classes recur, but a few rows say little. And "a.jpg 0", "b.jpg 1" and so on give each image a class of its own.
void LabelCoder::refuse_ids() const {
  constexpr std::uint64_t kFewRows = 10;
  constexpr std::int64_t kManyClasses = 1000;
  const std::size_t column = *layout_.label_column;
  const bool has_name = !layout_.names[column].empty();
  if (about_.labels == Labels::kIntegers && counts_up_) {
    const bool are_classes = first_integer_ == 0 && column > layout_.path_column && !has_name;
    if (count_ > 3 && !are_classes) layout_.refuse_label(first_->line, column, "only counts the rows");
    return;
  }
  // Under a name, large numbers may as well be prices.
  const auto is_large = [&](std::int64_t number) {
    return number > std::max<std::int64_t>(kManyClasses, static_cast<std::int64_t>(count_));
  };
  const bool are_ids = about_.labels == Labels::kIntegers
                           ? !repeats_ && !has_name && std::ranges::any_of(integers_, is_large)
                           : numbers_.size() == count_;
  if (are_ids && count_ > kFewRows) layout_.refuse_label(first_->line, column, "differs in every row, as ids do");
}

void LabelCoder::end_drafts() {
  if (layout_.label_is_guess && first_) refuse_ids();
  if (like_thousands_ && has_plain_integer_ && !has_sure_decimal_point_ && list_.options.decimal.empty()) {
    throw line_error(list_.path, like_thousands_->line,
                     fmt::format("among whole numbers, the point in {} could mark thousands; {}",
                                 in_quotes(like_thousands_->label), kDecimalAdvice));
  }
  if (!list_.options.classes.empty()) return;
  std::vector<std::string_view> names;
  names.reserve(numbers_.size());
  for (const auto& [name, number] : numbers_) names.push_back(name);
  sort_as_python(names);
  std::vector<About::Named> drafted = std::exchange(about_.classes, {});
  sorted_place_.resize(names.size());
  for (const std::string_view name : names) {
    const std::size_t draft = numbers_.find(name)->second;
    sorted_place_[draft] = about_.classes.size();
    about_.classes.push_back(std::move(drafted[draft]));
  }
}

std::int64_t LabelCoder::label_of(std::int64_t draft) {
  if (!sorted_place_.empty()) return static_cast<std::int64_t>(sorted_place_[draft]);
  if (integers_before_reals_ > 0) {
    --integers_before_reals_;
    return std::bit_cast<std::int64_t>(static_cast<double>(draft));
  }
  if (about_.labels == Labels::kIntegers && draft >= 0) {
    about_.integer_bound = std::max(about_.integer_bound, static_cast<std::uint64_t>(draft) + 1);
  }
  return draft;
}

}  // namespace stoker::dataset
