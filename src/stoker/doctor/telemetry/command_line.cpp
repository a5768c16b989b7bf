#include "stoker/doctor/telemetry/command_line.h"

#include <algorithm>
#include <array>

#include "stoker/base/text.h"
#include "stoker/host/fields.h"

namespace stoker::telemetry {
namespace {

constexpr std::string_view kMask = "***";
constexpr std::size_t kNone = std::string_view::npos;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_letter(char c) { return is_lower(c) || (c >= 'A' && c <= 'Z'); }

// Not empty, and all letters, digits or `others`.
bool is_made_of(std::string_view text, std::string_view others) {
  const auto fits = [&](char c) { return is_letter(c) || is_digit(c) || others.find(c) != kNone; };
  return !text.empty() && std::ranges::all_of(text, fits);
}

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = is_letter(c) ? static_cast<char>(c | 0x20) : c;
  return lower;
}

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// Backslashes stay outside the quotes, within which fish would read them.
std::string quote(std::string_view word) {
  if (is_made_of(word, "_-+=:,./@") && !word.starts_with('=')) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' || c == '\\' ? std::string{'\'', '\\', c, '\''} : std::string(1, c);
  return quoted + '\'';
}

// Also a list such as 0,1,2. More digits than any setting has are an account or a key.
bool is_number(std::string_view text) {
  constexpr std::size_t kLongest = 15;
  const auto is_one = [](std::string_view number) {
    return number.size() <= kLongest && std::ranges::any_of(number, is_digit) &&
           number.find_first_not_of("0123456789+-._eE") == kNone &&
           number.find_first_of("eE") == number.find_last_of("eE");
  };
  return !text.empty() && std::ranges::all_of(host::split(text, ","), is_one);
}

bool is_boolean(std::string_view text) {
  return is_among(lower_case(text), {"true", "false", "yes", "no", "on", "off", "none", "null"});
}

// A key that happens to start with dashes, or to hold an equals sign, has a long run with digits in it.
bool is_name(std::string_view text) {
  const auto is_word = [](std::string_view piece) {
    return piece.size() <= (std::ranges::any_of(piece, is_digit) ? 12U : 32U);
  };
  return is_made_of(text, "-_.+~") && std::ranges::all_of(host::split(text, "-_."), is_word);
}

// What follows such a name is hidden even where it looks harmless, as a PIN does.
bool suggests_secret(std::string_view name) {
  const std::string lower = lower_case(name);
  const auto words = host::split(lower, "-_.");
  constexpr std::array kEndings{"token", "password", "passwd", "passphrase", "secret",     "key",        "pwd",
                                "pw",    "pass",     "auth",   "login",      "credential", "credentials"};
  return !words.empty() &&
         (is_among(words.back(), {"pin", "otp"}) ||
          std::ranges::any_of(kEndings, [&](const char* end) { return words.back().ends_with(end); }));
}

// As models, optimisers, runs and files are called: "resnet50", "AdamW", "runs/exp-3".
bool is_plain_name(std::string_view text) {
  const auto is_word = [](std::string_view piece) {
    const bool has_digit = std::ranges::any_of(piece, is_digit);
    const auto capitals = std::ranges::count_if(piece, [](char c) { return c >= 'A' && c <= 'Z'; });
    return piece.size() <= 12 && (!has_digit || capitals <= 1);
  };
  return text.size() <= 64 && is_made_of(text, "-_./,") && std::ranges::all_of(host::split(text, "-_./,"), is_word) &&
         std::ranges::count_if(text, is_digit) <= 8;
}

bool is_script(std::string_view word) {
  const auto fits = [](char c) { return static_cast<unsigned char>(c) >= 0x80 || is_made_of({&c, 1}, "-_./"); };
  return (word.ends_with(".py") || word.ends_with(".sh") || word.ends_with(".ipynb")) && !word.starts_with('-') &&
         std::ranges::all_of(word, fits);
}

bool runs_python(std::string_view word) {
  const std::string_view name = file_name(word);
  const bool is_python = name.starts_with("python") && name.find_first_not_of("0123456789.", 6) == kNone;
  return is_made_of(word, "-_./") && (is_python || is_among(name, {"torchrun", "accelerate", "deepspeed"}));
}

class Masker {
 public:
  explicit Masker(const PathTest& exists) : exists_(exists) {}

  // The next word of the command, quoted.
  std::string take(const std::string& word) {
    std::string shown = mask(word);
    is_first_ = false;
    has_python_ = has_python_ || runs_python(word);
    flag_ = word.starts_with('-') && word.find('=') == kNone ? word : "";
    return shown;
  }

  bool hid_only_plain_names() const { return hid_only_plain_names_; }

 private:
  std::string mask(const std::string& word) {
    if (is_first_ && is_made_of(word, "-_./+")) return word;
    const bool is_guarded = suggests_secret(flag_);
    if (!has_script_ && !is_guarded) {
      has_script_ = is_script(word) || (has_python_ && flag_ == "-m" && is_name(word));
      if (has_script_ || runs_python(word) || is_among(word, {"run", "launch"})) return quote(word);
      // Jobs are grouped by how Python's multiprocessing starts its children.
      for (const std::string start : {"from multiprocessing.spawn ", "from multiprocessing.forkserver "}) {
        if (flag_ == "-c" && word.starts_with(start)) return quote(start) + hide(word, true);
      }
    }
    const std::size_t equals = word.find('=');
    const std::string name = word.substr(0, equals);
    // A flag that takes no value may be followed by another, but so may a key start with a dash.
    if (is_guarded && (!word.starts_with("--") || name != lower_case(name))) return value(word, true);
    if (equals != kNone && is_name(name) && word.find_first_not_of('=', equals) != kNone)
      return quote(name + '=') + value(word.substr(equals + 1), suggests_secret(name));
    if (!word.starts_with('-') || is_number(word)) return value(word, false);
    if (word.starts_with("--")) return is_name(word.ends_with('=') ? name : word) ? quote(word) : hide(word, true);
    // After one dash, all but the first letter may be a value: -pPASSWORD.
    const bool is_short = word.size() <= 4 && is_made_of(word, "-");
    if (is_short || !is_letter(word[1])) return is_short ? word : value(word, false);
    return word.substr(0, 2) + value(word.substr(2), word[1] == 'p');
  }

  std::string value(const std::string& text, bool is_guarded) {
    const bool is_kept = text.empty() || is_boolean(text) || (!is_guarded && is_number(text)) || exists_(text);
    return is_kept ? quote(text) : hide(text, is_guarded);
  }

  std::string hide(std::string_view text, bool may_be_secret) {
    hid_only_plain_names_ = hid_only_plain_names_ && !may_be_secret && is_plain_name(text);
    return std::string(kMask);
  }

  const PathTest& exists_;
  std::string flag_;  // The previous word, if that is a flag that may take this one.
  bool is_first_ = true;
  bool has_python_ = false;
  bool has_script_ = false;
  bool hid_only_plain_names_ = true;
};

}  // namespace

CommandText describe_command(const std::vector<std::string>& words, bool is_whole, const PathTest& exists) {
  CommandText text;
  Masker masker(exists);
  bool hides_nothing = true;
  for (const std::string& word : words) {
    const std::string space = &word == &words.front() ? "" : " ";
    const std::string shown = masker.take(word);
    const bool is_kept = unquote_command(shown) == std::vector{word} && !shown.ends_with(kMask);
    hides_nothing = hides_nothing && is_kept;
    text.masked += space + (is_kept ? quote(word) : shown);
    text.own.line += space + quote(word);
  }
  // No quoting of a tab or a line break both survives a terminal and is read by every shell.
  text.own.is_exact = is_whole && !words.empty() && printable(text.own.line) == text.own.line;
  text.own.suits_log = text.own.is_exact && masker.hid_only_plain_names();
  text.is_exact = text.own.is_exact && hides_nothing;
  return text;
}

std::vector<std::string> unquote_command(std::string_view line) {
  std::vector<std::string> words(line.empty() ? 0 : 1);
  bool is_quoted = false;
  for (std::size_t at = 0; at < line.size(); ++at) {
    if (line[at] == '\'') {
      is_quoted = !is_quoted;
    } else if (!is_quoted && line[at] == ' ') {
      words.emplace_back();
    } else {
      if (!is_quoted && line[at] == '\\' && at + 1 < line.size()) ++at;
      words.back() += line[at];
    }
  }
  return words;
}

}  // namespace stoker::telemetry
