#include "stoker/cli/env.h"

#include <algorithm>
#include <cstdlib>

#include "stoker/base/error.h"
#include "stoker/cli/exit_status.h"
#include "stoker/cli/output.h"
#include "stoker/cli/reports.h"
#include "stoker/doctor/environment/search_paths.h"
#include "stoker/doctor/gpu/source.h"
#include "stoker/doctor/report/environment_report.h"
#include "stoker/doctor/tui/terminal.h"

namespace stoker::cli {

int env(const EnvOptions& options) {
  constexpr int kWidestColumns = 100;
  const environment::Variables variables([](const char* name) { return std::getenv(name); });
  environment::Machine machine;
  try {
    const gpu::Snapshot snapshot = options.gpus.empty() ? gpu::open_nvml()->read() : gpu::Snapshot();
    machine = environment::describe_machine(snapshot, options.gpus, options.driver, variables);
  } catch (const Error& error) {
    warn(error.what());
    return kUsageStatus;
  }
  auto installation = environment::find_installation(options.paths, variables, environment::system_library_folders());
  const environment::Assessment assessment = environment::assess(std::move(installation), std::move(machine));
  const int columns = std::min(tui::output_columns(kWidestColumns), kWidestColumns);
  print_result(options.json ? report::environment_json(assessment)
                            : report::environment_text(assessment, columns, options.list_all));
  return assessment.passes() ? 0 : kErrorStatus;
}

}  // namespace stoker::cli
