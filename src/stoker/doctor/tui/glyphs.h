#pragma once

#include <array>
#include <string_view>

namespace stoker::tui {

// Each is one column wide.
struct Glyphs {
  std::array<std::string_view, 8> levels;   // rising
  std::array<std::string_view, 3> holders;  // told apart without colour too
  std::string_view free;
  std::string_view ellipsis;
  std::string_view separator;
};

inline constexpr Glyphs kUnicodeGlyphs = {{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}, {"■", "▪", "□"}, "·", "…", "·"};
inline constexpr Glyphs kAsciiGlyphs = {{"_", ".", ":", "-", "=", "+", "*", "#"}, {"#", "=", "+"}, ".", "~", "|"};

}  // namespace stoker::tui
