#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Cutting one row of a list into fields.
namespace stoker::dataset {

inline constexpr std::string_view kSpaces = " ";
// The delimiter of JSON Lines, and the field for a value that is an array or an object.
inline constexpr std::string_view kJson = "{...}";

// Without spaces, tabs, no-break spaces and ideographic spaces at either end.
std::string_view trimmed(std::string_view text);

// A finite number, as a program or a spreadsheet writes it.
std::optional<double> parse_real(std::string_view text);

// Where fields are parted by spaces, a path may hold spaces too. So it is whatever lies between the other columns.
struct Dialect {
  std::string delimiter;
  std::size_t columns_before_path = 0;
  std::size_t columns_after_path = 0;  // If there is only one, it may hold spaces as well.
  std::vector<std::string> keys;       // Of JSON Lines. One more column has the first key that is not among them.

  bool operator==(const Dialect&) const = default;
};

// The fields are trimmed and unquoted, and last until the next call or as long as the row.
class Splitter {
 public:
  using Fields = std::vector<std::string_view>;

  const Fields& split(std::string_view row, const Dialect& dialect);

  // Every word or quoted phrase as a field.
  const Fields& words(std::string_view row);
  // After `words`: those from `first` to `last`, with the spaces between them.
  std::string_view phrase(std::size_t first, std::size_t last) const;

  // Whether the row had a field that opened with a double quote and never closed, and whether it had one that did.
  bool has_open_quote() const { return has_open_quote_; }
  bool has_closed_quote() const { return has_closed_quote_; }

 private:
  void cut(std::string_view row, std::string_view delimiter);
  std::optional<std::string_view> take_quoted(std::string_view& rest, std::string_view delimiter);

  Fields fields_;
  Fields as_written_;
  Fields joined_;
  std::deque<std::string> unescaped_;
  bool has_open_quote_ = false;
  bool has_closed_quote_ = false;
};

}  // namespace stoker::dataset
