#include "stoker/cli/host_names.h"

#include <filesystem>

#include "stoker/base/file.h"
#include "stoker/base/variable.h"
#include "stoker/host/fields.h"
#include "stoker/host/names.h"

namespace stoker::cli {
namespace {

bool spans_nodes() {
  const auto number = [](const char* name) { return host::parse_integer(variable(name)).value_or(0); };
  const auto exceeds = [&](const char* all, const char* local) {
    return number(local) > 0 && number(all) > number(local);
  };
  const bool has_node_rank = !variable("NODE_RANK").empty() && number("WORLD_SIZE") > 1;
  return has_node_rank || number("SLURM_JOB_NUM_NODES") > 1 || number("SLURM_NNODES") > 1 || number("PET_NNODES") > 1 ||
         exceeds("WORLD_SIZE", "LOCAL_WORLD_SIZE") || exceeds("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE");
}

}  // namespace

ReportOptions with_host_names(ReportOptions options, const std::vector<std::string>& command) {
  bool by_launcher = false;  // torchrun --nnodes=4, or --nnodes 4
  for (std::size_t index = 0; index < command.size(); ++index) {
    const std::string word = command[index] + '=' + (index + 1 < command.size() ? command[index + 1] : "");
    for (const std::string_view flag : {"--nnodes=", "--num_machines=", "--num_nodes="}) {
      by_launcher = by_launcher || (word.starts_with(flag) && !word.substr(flag.size()).starts_with("1="));
    }
  }
  const bool always = by_launcher || spans_nodes();
  for (std::string* path : {&options.json_path, &options.html_path, &options.record_path}) {
    constexpr std::string_view kPlaceholder = "{host}";
    if (const std::size_t at = path->find(kPlaceholder); at != std::string::npos) {
      path->replace(at, kPlaceholder.size(), host::host_name());
    } else if (always && !path->empty() && !is_stream(*path)) {
      const std::string extension = std::filesystem::path(*path).extension().string();
      path->insert(path->size() - extension.size(), '.' + host::host_name());
    }
  }
  return options;
}

}  // namespace stoker::cli
