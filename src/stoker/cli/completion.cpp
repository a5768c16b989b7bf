#include "stoker/cli/completion.h"

#include <fmt/ranges.h>

namespace stoker::cli {
namespace {

using Commands = std::vector<CommandSummary>;

// Help text without the characters that some shell's quoting or syntax would take for its own.
std::string plain(std::string help) {
  help.erase(std::min(help.find(" ("), help.size()));
  std::erase_if(help, [](char c) { return std::string_view("'\"`[]:\\$").find(c) != std::string_view::npos; });
  return help;
}

// Where nothing is offered, bash falls back to file names.
std::string bash_script(const Commands& commands) {
  std::string names;
  std::string cases;
  for (const CommandSummary& command : commands) {
    names += command.name + ' ';
    std::string flags;
    std::string positional;
    for (const OptionSummary& option : command.options) {
      const std::string choices = fmt::format("{}", fmt::join(option.choices, " "));
      (option.name.empty() ? positional : flags) += option.name.empty() ? choices : option.name + ' ';
      if (option.takes_value && !option.name.empty()) {
        cases += fmt::format("    {}:{}:*) words='{}' ;;\n", command.name, option.name, choices);
      }
    }
    cases += fmt::format("    {0}:*:-*) words='{1}' ;;\n    {0}:*) words='{2}' ;;\n", command.name, flags, positional);
  }
  return fmt::format(R"(_stoker() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}} words='{}--help --version'
  COMPREPLY=()
  if [[ $previous == -- ]]; then
    mapfile -t COMPREPLY < <(compgen -c -- "$current")
    return
  fi
  [[ " ${{COMP_WORDS[*]:0:COMP_CWORD}} " == *" -- "* ]] && return
  ((COMP_CWORD > 1)) && case ${{COMP_WORDS[1]}}:$previous:$current in
{}  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -o default -F _stoker stoker
)",
                     names, cases);
}

std::string zsh_specification(const OptionSummary& option) {
  std::string action = option.takes_file ? "_files" : " ";
  if (!option.choices.empty()) action = fmt::format("({})", fmt::join(option.choices, " "));
  if (option.takes_command) return "*::command:_normal";
  if (option.name.empty()) return "*:argument:" + action;
  return fmt::format("{}[{}]{}", option.name, plain(option.help), option.takes_value ? ":value:" + action : "");
}

std::string zsh_script(const Commands& commands) {
  std::string names;
  std::string cases;
  for (const CommandSummary& command : commands) {
    names += fmt::format("    '{}:{}'\n", command.name, plain(command.help));
    cases += fmt::format("    {}) _arguments -S", command.name);
    for (const OptionSummary& option : command.options)
      cases += fmt::format(" \\\n      '{}'", zsh_specification(option));
    cases += " ;;\n";
  }
  return fmt::format(R"(#compdef stoker
_stoker() {{
  local -a names=(
{}  )
  if ((CURRENT == 2)); then
    _describe command names
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
{}  esac
}}
if [[ $funcstack[1] == _stoker ]]; then _stoker "$@"; else compdef _stoker stoker; fi
)",
                     names, cases);
}

std::string fish_script(const Commands& commands) {
  std::string script;
  for (const CommandSummary& command : commands) {
    script += fmt::format("complete -c stoker -n __fish_use_subcommand -f -a {} -d '{}'\n", command.name,
                          plain(command.help));
    for (const OptionSummary& option : command.options) {
      if (option.name.empty() && option.choices.empty()) continue;
      script += fmt::format("complete -c stoker -n '__fish_seen_subcommand_from {}'", command.name);
      if (!option.name.empty()) script += fmt::format(" -l {} -d '{}'", option.name.substr(2), plain(option.help));
      if (option.takes_value) script += option.takes_file ? " -r" : " -x";
      if (!option.choices.empty()) script += fmt::format(" -a '{}'", fmt::join(option.choices, " "));
      script += '\n';
    }
  }
  return script;
}

}  // namespace

std::string completion_script(const std::string& shell, const Commands& commands) {
  if (shell == "zsh") return zsh_script(commands);
  return shell == "fish" ? fish_script(commands) : bash_script(commands);
}

}  // namespace stoker::cli
