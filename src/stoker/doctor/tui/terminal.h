#pragma once

#include <memory>

#include "stoker/doctor/tui/line.h"
#include "stoker/doctor/tui/view.h"

namespace stoker::tui {

// Takes the locale's character set, and returns whether it is UTF-8.
bool adopt_locale();

// Whether standard input and output are a terminal that can move its cursor.
bool has_screen();

// The width of the terminal on standard output or, with none, $COLUMNS or `fallback`.
int output_columns(int fallback);

// The full screen, for as long as this lives. It is given back also when a signal or a crash ends the process.
// Only one can exist.
class Terminal {
 public:
  // Throws Error if the terminal cannot be driven.
  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  int columns() const;
  int rows() const;

  void draw(Lines lines);

  // The next key's action. Gives kNone at the deadline, on monotonic_seconds(), and when the screen needs drawing
  // again.
  Action wait_for_key(double deadline_seconds);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace stoker::tui
