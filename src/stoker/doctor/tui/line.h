#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace stoker::tui {

enum class Style : std::uint8_t {
  kPlain,
  kFaint,
  kStrong,
  kSelected,
  kGood,
  kWarning,
  kBad,
  kCpu,
  kHolder1,
  kHolder2,
  kHolder3,
};

struct Span {
  std::string text;
  Style style = Style::kPlain;
};

// One row of the screen. All text enters through add(), which makes it printable.
class Line {
 public:
  Line() = default;
  explicit Line(std::string_view text, Style style = Style::kPlain) { add(text, style); }

  Line& add(std::string_view text, Style style = Style::kPlain);
  // One of Stoker's own Glyphs, which is safe and one column wide.
  Line& add_glyph(std::string_view glyph, Style style);
  Line& add(const Line& other);
  Line& pad_to(int columns);
  // Cuts or pads to exactly `columns`.
  Line& fit(int columns, std::string_view ellipsis);
  Line& restyle(Style style);

  int width() const { return width_; }
  const std::vector<Span>& spans() const { return spans_; }
  std::string text() const;

 private:
  std::vector<Span> spans_;
  int width_ = 0;
};

using Lines = std::vector<Line>;

// `text` as lines no wider than `columns`, the first after `lead` and the others after `indent` spaces.
Lines wrap(const Line& lead, std::string_view text, int indent, int columns, Style style = Style::kPlain);

void append(Lines& lines, Lines more);

}  // namespace stoker::tui
