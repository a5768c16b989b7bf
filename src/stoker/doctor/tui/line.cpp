#include "stoker/doctor/tui/line.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "stoker/base/text.h"

namespace stoker::tui {

Line& Line::add(std::string_view text, Style style) {
  if (spans_.empty() || spans_.back().style != style) spans_.push_back({"", style});
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; })) {
    width_ += static_cast<int>(text.size());
    spans_.back().text += text;
    return *this;
  }
  const std::string safe = printable(text);
  width_ += display_width(safe);
  spans_.back().text += safe;
  return *this;
}

Line& Line::add_glyph(std::string_view glyph, Style style) {
  if (spans_.empty() || spans_.back().style != style) spans_.push_back({"", style});
  spans_.back().text += glyph;
  ++width_;
  return *this;
}

Line& Line::add(const Line& other) {
  spans_.insert(spans_.end(), other.spans_.begin(), other.spans_.end());
  width_ += other.width_;
  return *this;
}

Line& Line::pad_to(int columns) { return width_ < columns ? add(std::string(columns - width_, ' ')) : *this; }

Line& Line::fit(int columns, std::string_view ellipsis) {
  if (width_ <= columns) return pad_to(columns);
  if (display_width(ellipsis) >= columns) ellipsis = "";
  const int room = columns - display_width(ellipsis);
  const Line whole = std::exchange(*this, Line());
  for (const Span& span : whole.spans_) {
    const std::string kept = truncate_width(span.text, room - width_, "");
    add(kept, span.style);
    if (kept.size() < span.text.size()) break;
  }
  return add(ellipsis, spans_.back().style).pad_to(columns);
}

Line& Line::restyle(Style style) {
  for (Span& span : spans_) span.style = style;
  return *this;
}

std::string Line::text() const {
  std::string text;
  for (const Span& span : spans_) text += span.text;
  text.erase(text.find_last_not_of(' ') + 1);
  return text;
}

Lines wrap(const Line& lead, std::string_view text, int indent, int columns, Style style) {
  const std::string safe = printable(text);
  const std::vector<std::string> first = wrap_text(safe, columns - lead.width());
  Lines lines = {lead};
  if (first.empty()) return lines;
  lines.front().add(first.front(), style);
  const std::size_t rest = std::min(safe.find_first_not_of(' ', first.front().size()), safe.size());
  for (const std::string& row : wrap_text(std::string_view(safe).substr(rest), columns - indent)) {
    lines.emplace_back().pad_to(indent).add(row, style);
  }
  return lines;
}

void append(Lines& lines, Lines more) { std::ranges::move(more, std::back_inserter(lines)); }

}  // namespace stoker::tui
