#include "stoker/doctor/tui/terminal.h"

#include <langinfo.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <clocale>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <cwchar>
#include <map>
#include <utility>

#include "stoker/base/clock.h"
#include "stoker/base/error.h"
#include "stoker/base/file.h"
#include "stoker/base/text.h"
#include "stoker/base/variable.h"

// Last, and without the macros that would take names such as `move` and `erase`.
#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>

namespace stoker::tui {
namespace {

constexpr std::array kFatalSignals = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGPIPE, SIGALRM,
                                      SIGXCPU, SIGXFSZ, SIGABRT, SIGSEGV, SIGBUS,  SIGFPE,  SIGILL};

// What a signal handler needs to give the terminal back, since it may not call ncurses.
struct Rescue {
  termios modes{};
  std::string sequences;
};
const Rescue* volatile rescue = nullptr;

void rescue_and_die(int signal) {
  if (const Rescue* const plan = rescue) {
    write_all(STDOUT_FILENO, plan->sequences);
    ::tcsetattr(STDIN_FILENO, TCSANOW, &plan->modes);
  }
  // The handler was reset on entry, so the shell sees the real cause.
  ::raise(signal);
}

// Without the delays ("$<5>") that only ncurses would understand.
std::string capability(const char* name) {
  const char* const text = ::tigetstr(name);
  const std::string_view sequence = text != nullptr ? text : "";
  return std::string(sequence.substr(0, sequence.find("$<")));
}

SCREEN* open_screen() {
  // A server often lacks the description of a newer terminal, and those all speak xterm's language.
  for (const char* type : {static_cast<const char*>(nullptr), "xterm-256color", "xterm", "vt100"}) {
    if (SCREEN* const screen = ::newterm(type, stdout, stdin)) return screen;
  }
  throw Error("cannot drive the terminal \"{}\": no description of it is installed; use --once",
              printable(variable("TERM")));
}

std::map<Style, attr_t> make_attributes() {
  std::map<Style, attr_t> attributes = {
      {Style::kFaint, A_DIM}, {Style::kStrong, A_BOLD}, {Style::kSelected, A_REVERSE}, {Style::kBad, A_BOLD}};
  if (!variable("NO_COLOR").empty() || !::has_colors() || ::start_color() == ERR) return attributes;
  const short background = ::use_default_colors() == OK ? -1 : COLOR_BLACK;
  const std::map<Style, short> colours = {{Style::kGood, COLOR_GREEN},   {Style::kWarning, COLOR_YELLOW},
                                          {Style::kBad, COLOR_RED},      {Style::kCpu, COLOR_CYAN},
                                          {Style::kHolder1, COLOR_BLUE}, {Style::kHolder2, COLOR_MAGENTA},
                                          {Style::kHolder3, COLOR_CYAN}};
  short pair = 0;
  for (const auto& [style, colour] : colours) {
    ::init_pair(++pair, colour, background);
    attributes[style] |= COLOR_PAIR(pair);
  }
  return attributes;
}

// A character that the locale cannot show becomes question marks of its width, so that the columns stay in line.
std::wstring widen(std::string_view text) {
  std::wstring wide;
  wide.reserve(text.size());
  while (!text.empty()) {
    const std::string_view before = text;
    const auto character = static_cast<wchar_t>(take_character(text));
    if (character < 0x80 || ::wcwidth(character) >= 0) {
      wide += character;
    } else if (character == L'×') {
      wide += L'x';
    } else {
      wide.append(display_width(before.substr(0, before.size() - text.size())), L'?');
    }
  }
  return wide;
}

Action action_of(int key) {
  static const std::map<int, Action> kActions = {
      {KEY_UP, Action::kUp},     {'k', Action::kUp},           {KEY_DOWN, Action::kDown},
      {'j', Action::kDown},      {KEY_PPAGE, Action::kPageUp}, {KEY_NPAGE, Action::kPageDown},
      {'\n', Action::kExpand},   {KEY_ENTER, Action::kExpand}, {KEY_RIGHT, Action::kExpand},
      {KEY_LEFT, Action::kBack}, {'\x1b', Action::kBack},      {'s', Action::kSort},
      {'m', Action::kMine},      {'p', Action::kPause},        {' ', Action::kPause},
      {'+', Action::kZoomIn},    {'=', Action::kZoomIn},       {'-', Action::kZoomOut},
      {'?', Action::kHelp},      {'h', Action::kHelp},         {KEY_F(1), Action::kHelp},
      {'q', Action::kQuit},      {'Q', Action::kQuit},         {KEY_F(10), Action::kQuit}};
  const auto found = kActions.find(key);
  return found == kActions.end() ? Action::kNone : found->second;
}

}  // namespace

bool adopt_locale() {
  if (std::setlocale(LC_CTYPE, "") == nullptr) {
    // ssh passes on the name of a locale that the server may not have.
    for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
      const std::string value = variable(name);
      if (value.ends_with("UTF-8") || value.ends_with("utf8")) std::setlocale(LC_CTYPE, "C.UTF-8");
      if (!value.empty()) break;
    }
  }
  return std::string_view(::nl_langinfo(CODESET)) == "UTF-8";
}

bool has_screen() { return ::isatty(STDIN_FILENO) != 0 && ::isatty(STDOUT_FILENO) != 0 && variable("TERM") != "dumb"; }

int output_columns(int fallback) {
  if (winsize size{}; ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) return size.ws_col;
  const std::string setting = variable("COLUMNS");
  std::from_chars(setting.data(), setting.data() + setting.size(), fallback);
  return std::clamp(fallback, 40, 1000);
}

struct Terminal::State {
  Rescue rescue;
  SCREEN* screen = nullptr;
  std::map<Style, attr_t> attributes;
  Lines drawn;
  std::pair<int, int> drawn_size;
};

Terminal::Terminal() : state_(std::make_unique<State>()) {
  ::tcgetattr(STDIN_FILENO, &state_->rescue.modes);
  // Before ncurses starts, which then leaves these signals alone. It does handle Ctrl-Z and resizing.
  for (const int signal : kFatalSignals) {
    struct sigaction action{};
    if (::sigaction(signal, nullptr, &action) != 0 || action.sa_handler == SIG_IGN) continue;
    action.sa_handler = rescue_and_die;
    action.sa_flags = SA_RESETHAND;
    ::sigaction(signal, &action, nullptr);
  }
  // If these are exported, ncurses believes them over the terminal, also after it is resized.
  ::unsetenv("COLUMNS");
  ::unsetenv("LINES");
  state_->screen = open_screen();
  for (const char* name : {"sgr0", "cnorm", "rmkx", "rmcup"}) state_->rescue.sequences += capability(name);
  rescue = &state_->rescue;

  state_->attributes = make_attributes();
  ::cbreak();
  ::noecho();
  ::curs_set(0);
  ::keypad(stdscr, true);
  ::nodelay(stdscr, true);
  ::set_escdelay(50);
}

Terminal::~Terminal() {
  ::endwin();
  rescue = nullptr;
  ::delscreen(state_->screen);
}

int Terminal::columns() const { return ::getmaxx(stdscr); }

int Terminal::rows() const { return ::getmaxy(stdscr); }

void Terminal::draw(Lines lines) {
  if (std::exchange(state_->drawn_size, {columns(), rows()}) != std::pair(columns(), rows())) state_->drawn.clear();
  const auto same = [](const Span& a, const Span& b) { return a.style == b.style && a.text == b.text; };
  for (int row = 0; row < std::ssize(lines); ++row) {
    // ncurses would find that the row is as it was, but only after working through each of its cells twice.
    if (row < std::ssize(state_->drawn) && std::ranges::equal(lines[row].spans(), state_->drawn[row].spans(), same))
      continue;
    ::wmove(stdscr, row, 0);
    for (const Span& span : lines[row].spans()) {
      ::wattrset(stdscr, static_cast<int>(state_->attributes[span.style]));
      ::waddwstr(stdscr, widen(span.text).c_str());
    }
    if (lines[row].width() < columns()) ::wclrtoeol(stdscr);
  }
  ::wrefresh(stdscr);
  state_->drawn = std::move(lines);
}

Action Terminal::wait_for_key(double deadline_seconds) {
  int key = ::wgetch(stdscr);
  if (key == ERR) {
    pollfd input{STDIN_FILENO, POLLIN, 0};
    const double seconds = std::clamp(deadline_seconds - monotonic_seconds(), 0.0, 3600.0);
    if (::poll(&input, 1, static_cast<int>(std::ceil(seconds * 1000))) == 0) return Action::kNone;
    // The terminal has gone, and no SIGHUP came, as under nohup.
    if ((input.revents & (POLLHUP | POLLERR | POLLNVAL)) != 0) return Action::kQuit;
    key = ::wgetch(stdscr);
  }
  if (key == KEY_RESIZE) state_->drawn.clear();
  if (key == ('L' & 0x1F)) ::clearok(curscr, true);
  return action_of(key);
}

}  // namespace stoker::tui
