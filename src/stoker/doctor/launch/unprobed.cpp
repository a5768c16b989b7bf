#include "stoker/doctor/launch/unprobed.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "stoker/base/clock.h"
#include "stoker/host/fields.h"

namespace stoker::launch {
namespace {

using telemetry::TryNote;

// The probe starts within a few hundredths of a second of CPU time. Slow storage stretches only the wall time.
constexpr double kPythonCpuSeconds = 0.5;
constexpr double kSleepingPythonSeconds = 2;
constexpr double kNoPythonSeconds = 15;

constexpr std::array kRemoteLaunchers{"srun", "sbatch", "qsub", "bsub", "ssh", "pdsh", "docker", "podman", "kubectl"};
constexpr std::array kFrameworkLibraries{"/libtorch", "/libpaddle", "/libtensorflow", "/jaxlib/"};

std::string file_name(std::string_view path) { return std::string(path.substr(path.rfind('/') + 1)); }

bool is_python(const std::string& program) {
  return program.starts_with("python") && program.find_first_not_of("0123456789.dt", 6) == std::string::npos;
}

bool skips_site(const std::vector<std::string>& command) {
  for (std::size_t at = 1; at < command.size() && command[at].starts_with('-'); ++at) {
    const std::string& option = command[at];
    const std::size_t letter = option.starts_with("--") ? std::string::npos : option.find_first_of("ScmWX");
    if (letter == std::string::npos) continue;
    if (option[letter] != 'W' && option[letter] != 'X') return option[letter] == 'S';
    if (letter + 1 == option.size()) ++at;
  }
  return false;
}

// A fork that has started no other program is whatever its parent is. gVisor has no flags, so the command tells there.
bool is_fork(const host::ProcFs& proc, const JobProcess& process) {
  constexpr std::int64_t kForkedWithoutExec = 0x40;
  constexpr std::size_t kFlagsAfterName = 6;
  const std::string stat = proc.read(process.pid, "stat").value_or("");
  const auto fields = host::split(std::string_view(stat).substr(stat.rfind(')') + 1));
  if (fields.size() <= kFlagsAfterName) return true;
  const std::int64_t flags = host::parse_integer(fields[kFlagsAfterName]).value_or(0);
  return flags != 0 ? (flags & kForkedWithoutExec) != 0
                    : proc.read(process.pid, "cmdline") == proc.read(process.stat.parent, "cmdline");
}

bool has_framework(const host::ProcFs& proc, int pid) {
  const std::string maps = proc.read(pid, "maps").value_or("");
  return std::ranges::any_of(kFrameworkLibraries,
                             [&](const char* name) { return maps.find(name) != std::string::npos; });
}

}  // namespace

std::optional<TryNote> escapes_probe(const std::vector<std::string>& command) {
  const std::string program = file_name(command.at(0));
  if (std::ranges::find(kRemoteLaunchers, program) != kRemoteLaunchers.end()) return TryNote{"remote", program};
  if (is_python(program) && skips_site(command)) return TryNote{"no_site", program};
  return std::nullopt;
}

UnprobedSearch::UnprobedSearch(const std::string& address)
    : variable_("STOKER_PROBE=" + address), start_seconds_(monotonic_seconds()) {}

std::optional<TryNote> UnprobedSearch::suspicion(const JobProcess& process, bool is_under_probe) {
  if (is_fork(proc_, process)) return std::nullopt;
  const std::string title = proc_.read(process.pid, "cmdline").value_or("");
  const auto words = host::split(title, {"\0", 1});
  if (words.empty() || cleans_up_after_job(proc_, process.pid)) return std::nullopt;
  const std::string program = file_name(words.front());
  // A script's start-up may run any helper, such as lsb_release. Only one that loads a framework could train.
  if ((!is_under_probe || is_python(program)) && has_framework(proc_, process.pid)) return TryNote{"no_probe", program};
  if (is_under_probe) return std::nullopt;
  if (auto note = escapes_probe({words.begin(), words.end()})) return note;
  if (!is_python(program)) return std::nullopt;

  const auto environment = proc_.read(process.pid, "environ");
  if (environment && environment->find(variable_) == std::string::npos) return TryNote{"no_variable", program};
  const double now = monotonic_seconds();
  const double cpu_seconds = process.stat.user_seconds + process.stat.system_seconds;
  const auto [seen_at, cpu_before] = pythons_.try_emplace(process.pid, now, cpu_seconds).first->second;
  const bool is_late = cpu_seconds - cpu_before > kPythonCpuSeconds ||
                       (process.stat.state == 'S' && now - seen_at > kSleepingPythonSeconds);
  return is_late ? std::optional(TryNote{"no_probe", program}) : std::nullopt;
}

std::optional<TryNote> UnprobedSearch::look(const std::vector<JobProcess>& processes) {
  std::set<int> under_probe;
  const std::set<int> earlier_suspects = std::exchange(suspects_, {});
  for (const JobProcess& process : processes) {
    const bool is_under_probe = under_probe.contains(process.stat.parent);
    if (is_under_probe || probed_.contains(process.pid)) under_probe.insert(process.pid);
    if (probed_.contains(process.pid)) continue;
    // Twice, since a process that is read in the middle of exec() shows half of each program.
    if (auto note = suspicion(process, is_under_probe)) {
      if (earlier_suspects.contains(process.pid)) return note;
      suspects_.insert(process.pid);
    }
  }
  if (probed_.empty() && pythons_.empty() && monotonic_seconds() - start_seconds_ > kNoPythonSeconds) {
    return TryNote{"no_python", fmt::format("{}", kNoPythonSeconds)};
  }
  return std::nullopt;
}

}  // namespace stoker::launch
