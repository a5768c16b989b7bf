#include "stoker/doctor/launch/python_path.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "stoker/base/file.h"
#include "stoker/base/variable.h"
#include "stoker/host/fields.h"

namespace stoker::launch {
namespace {

constexpr std::size_t kMostScriptBytes = 256 << 10;

bool is_shell(std::string_view program) {
  constexpr std::array kShells{"sh", "bash", "dash", "zsh", "ksh"};
  return std::ranges::find(kShells, program.substr(program.rfind('/') + 1)) != kShells.end();
}

// Only of a regular file: reading a pipe would take the script away from its shell.
std::string script_text(const std::string& path, bool follows_shell) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent)) return "";
  std::string text = try_read_file(path, kMostScriptBytes).value_or("");
  const std::string_view first_line = std::string_view(text).substr(0, text.find('\n'));
  const bool names_shell = text.starts_with("#!") && std::ranges::any_of(host::split(first_line), is_shell);
  return follows_shell || names_shell || path.ends_with(".sh") ? text : "";
}

// Without comments, and without the quotes and braces that may or may not stand around a variable.
std::string bare(std::string_view script) {
  std::string text;
  for (const std::string_view line : host::split(script, "\n")) {
    const std::size_t start = line.find_first_not_of(" \t");
    if (start != std::string_view::npos && line[start] != '#') text.append(line).push_back('\n');
  }
  std::erase_if(text, [](char c) { return c == '"' || c == '\'' || c == '{'; });
  return text;
}

bool sets_default(std::string_view text) {
  for (const std::string_view mark : {"$PYTHONPATH:-", "$PYTHONPATH:=", "$PYTHONPATH-", "$PYTHONPATH="}) {
    for (std::size_t at = text.find(mark); at != std::string_view::npos; at = text.find(mark, at + 1)) {
      // An empty default only keeps `set -u` quiet.
      if (!text.substr(at + mark.size()).starts_with('}')) return true;
    }
  }
  // A script that tests it and also extends it has a branch for either case.
  const bool extends =
      text.find(":$PYTHONPATH") != std::string_view::npos || text.find("=$PYTHONPATH") != std::string_view::npos;
  return text.find("-z $PYTHONPATH") != std::string_view::npos && !extends;
}

}  // namespace

PythonPathUse use_of_python_path(const std::vector<std::string>& command) {
  if (!variable("PYTHONPATH").empty()) return PythonPathUse::kUnaffected;
  std::string text;
  bool follows_shell = false;
  for (const std::string& word : command) {
    text += bare(word) + bare(script_text(word, follows_shell));
    follows_shell = is_shell(word) || (follows_shell && word.starts_with('-'));
  }
  if (sets_default(text)) return PythonPathUse::kSetsDefault;
  constexpr std::array kTests{"$PYTHONPATH:+", "-n $PYTHONPATH", "-z $PYTHONPATH"};
  const bool joins_with_care =
      std::ranges::any_of(kTests, [&](const char* test) { return text.find(test) != std::string::npos; });
  return joins_with_care ? PythonPathUse::kUnaffected : PythonPathUse::kMayLeaveEmptyEntry;
}

}  // namespace stoker::launch
