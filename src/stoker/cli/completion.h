#pragma once

#include <string>
#include <vector>

namespace stoker::cli {

// The command line as the parser knows it, so that completion cannot fall behind it.
struct OptionSummary {
  std::string name;  // "--json", or empty for positional arguments
  std::string help;
  bool takes_value = false;
  bool takes_file = false;
  bool takes_command = false;
  std::vector<std::string> choices;
};

struct CommandSummary {
  std::string name;
  std::string help;
  std::vector<OptionSummary> options;
};

// `shell` is "bash", "zsh" or "fish".
std::string completion_script(const std::string& shell, const std::vector<CommandSummary>& commands);

}  // namespace stoker::cli
