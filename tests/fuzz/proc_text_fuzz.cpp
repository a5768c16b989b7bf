// The same text as each file of /proc. Names, command lines, mapped paths and cgroups are any user's to choose.

#include "stoker/host/proc_text.h"

#include <cstdlib>

#include "stoker/base/text.h"
#include "stoker/doctor/telemetry/census.h"
#include "stoker/doctor/telemetry/command_line.h"
#include "stoker/host/cgroups.h"
#include "stoker/host/fields.h"
#include "support/temp_dir.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace stoker;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  host::parse_stat(text);
  host::parse_status(text);
  host::parse_schedstat(text);
  host::parse_io(text);
  host::parse_smaps_rollup(text);
  host::parse_cpu_times(text);
  host::parse_meminfo(text);
  host::parse_uptime(text);
  telemetry::frameworks_among(host::parse_mapped_libraries(text));

  const auto words = host::split(text, std::string_view("\0", 1));
  const std::vector<std::string> command(words.begin(), words.end());
  const auto shown = telemetry::describe_command(command, true, [](const std::string&) { return false; });
  if (printable(shown.masked).find_first_of("\x1b\n\r") != std::string::npos) std::abort();
  if (telemetry::unquote_command(shown.own.line) != command) std::abort();

  host::container_id(text);
  host::slurm_job_id(text);
  if (text.find("cgroup") == std::string_view::npos) return 0;
  static const test::TempDir kRoot;
  for (const char* file : {"proc/self/mountinfo", "c/cpu.max", "c/cpu.stat", "c/memory.max", "c/memory.current",
                           "c/memory.stat", "c/memory.events"}) {
    kRoot.write(file, text);
  }
  const host::Cgroups cgroups{host::ProcFs(kRoot.path())};
  cgroups.cpu_quota(text);
  cgroups.memory_limit(text);
  cgroups.oom_kills(text);
  return 0;
}
