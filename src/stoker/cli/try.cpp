#include "stoker/cli/try.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "stoker/base/clock.h"
#include "stoker/base/file.h"
#include "stoker/base/variable.h"
#include "stoker/cli/exit_status.h"
#include "stoker/cli/host_names.h"
#include "stoker/cli/output.h"
#include "stoker/doctor/launch/probe_folder.h"
#include "stoker/doctor/launch/spawn.h"
#include "stoker/doctor/launch/unprobed.h"
#include "stoker/doctor/report/try_report.h"
#include "stoker/doctor/telemetry/command_reader.h"
#include "stoker/doctor/telemetry/serialize.h"

namespace stoker::cli {
namespace {

using telemetry::TryNote;

// Often during start-up, to catch a Python that has no probe. Seldom afterwards, to leave the cores to the loader.
constexpr int kStartUpPollMs = 5;
constexpr int kMeasuringPollMs = 200;
constexpr double kLeastPatienceSeconds = 60;

// Follows the job until there is a result, or no hope of one.
class TryWatcher {
 public:
  TryWatcher(const TryOptions& options, launch::ProbeFolder& probe, launch::JobProcesses& job,
             const launch::HeldSignals& held, report::TryResult& result)
      : options_(options),
        style_(text_style(stderr, options.reports)),
        redraws_(::isatty(STDERR_FILENO) != 0 && variable("TERM") != "dumb"),
        probe_(probe),
        job_(job),
        search_(probe.address()),
        signals_(::signalfd(-1, &held.held, SFD_CLOEXEC | SFD_NONBLOCK)),
        result_(result) {}

  // Returns the signal that interrupted it, or 0.
  int watch() {
    int signal = 0;
    while (!is_measured_ && !result_.stop) {
      std::array<pollfd, 2> sources{{{signals_.get(), POLLIN, 0}, {probe_.fd(), POLLIN, 0}}};
      ::poll(sources.data(), sources.size(), began_seconds_ ? kMeasuringPollMs : kStartUpPollMs);
      // Read before the events, so that whatever these processes had to say has been heard when they are judged.
      const auto exit = job_.exit();
      const std::vector<launch::JobProcess> processes = job_.list();
      receive();
      signal = take_signal();
      if (signal != 0) result_.stop = {"interrupted"};
      if (!is_measured_ && !result_.stop) result_.stop = trouble(processes, exit);
      if (began_seconds_ && redraws_) {
        const double spent = monotonic_seconds() - *began_seconds_;
        print(stderr, '\r' + report::try_progress(trying_, spent, options_.seconds, style_) + "\033[K");
      }
    }
    if (began_seconds_ && redraws_) print(stderr, "\r\033[K");
    return signal;
  }

 private:
  int take_signal() {
    signalfd_siginfo info{};
    while (::read(signals_.get(), &info, sizeof info) > 0) {
      const auto signal = static_cast<int>(info.ssi_signo);
      if (signal != SIGCHLD && signal != SIGPIPE && signal != SIGXFSZ) return signal;
    }
    return 0;
  }

  void receive() {
    for (const launch::Datagram& datagram : probe_.receive_datagrams()) {
      const auto event = telemetry::try_event_from_json(datagram.text);
      if (!event || event->version != telemetry::kTryEventVersion) continue;
      heard_seconds_ = monotonic_seconds();
      if (event->kind == "started") search_.probe_started(datagram.pid);
      if (event->kind == "arrived") ranks_.insert(datagram.pid);
      // A rank that has no loader of its own stays where it is, and the others are measured.
      if (event->kind == "stopped" && (ranks_.empty() || ranks_.contains(datagram.pid))) result_.stop = event->stop;
      if (!event->table) continue;
      if (!began_seconds_) begin(event->table->loader);
      result_.table = event->table;
      trying_ = event->trying;
      is_measured_ = event->kind == "measured";
    }
  }

  void begin(const telemetry::TryLoader& loader) {
    began_seconds_ = monotonic_seconds();
    job_.suspend_ancestors(ranks_);
    // The script may have left a progress bar of its own on this line.
    print(stderr,
          (redraws_ ? "\r\033[K" : "") + report::try_measuring_notice(loader, options_.seconds, style_.language));
  }

  std::optional<TryNote> trouble(const std::vector<launch::JobProcess>& processes,
                                 const std::optional<telemetry::Exit>& exit) {
    const std::string setting = report::setting_name(trying_, style_.language);
    const auto is_gone = [&](int pid) {
      return std::ranges::find(processes, pid, &launch::JobProcess::pid) == processes.end() &&
             host::ProcFs().stat(pid).value_or(host::ProcessStat{.state = 'Z'}).state == 'Z';
    };
    if (std::ranges::any_of(ranks_, is_gone)) return TryNote{"died", setting};
    const double patience = std::max(kLeastPatienceSeconds, 2 * options_.seconds);
    if (!ranks_.empty() && monotonic_seconds() - heard_seconds_ > patience) {
      return TryNote{"silent", setting, fmt::format("{:.0f}", patience)};
    }
    if (exit && ranks_.empty()) return TryNote{"ended", std::to_string(exit->shell_status())};
    return began_seconds_ ? std::nullopt : search_.look(processes);
  }

  const TryOptions& options_;
  const report::TextStyle style_;
  const bool redraws_;
  launch::ProbeFolder& probe_;
  launch::JobProcesses& job_;
  launch::UnprobedSearch search_;
  const UniqueFd signals_;
  report::TryResult& result_;
  std::set<int> ranks_;
  std::vector<std::string> trying_;
  std::optional<double> began_seconds_;
  double heard_seconds_ = 0;
  bool is_measured_ = false;
};

// The job has ended when this returns or throws. Returns the signal that interrupted it, or 0.
int measure(const TryOptions& options, const launch::HeldSignals& held, report::TryResult& result) {
  launch::ProbeFolder probe;
  std::vector<std::string> variables = probe.variables({}, options.command.front());
  variables.push_back(fmt::format("STOKER_TRY={}", options.seconds));
  print(stderr, report::try_start_notice(options.reports.chosen_language()));
  launch::JobProcesses job(options.command, variables, held);
  const int signal = TryWatcher(options, probe, job, held, result).watch();
  for (const int pid : job.end()) warn(fmt::format("process {} of the job would not end", pid));
  return signal;
}

}  // namespace

int try_settings(const TryOptions& options) {
  const launch::HeldSignals held;
  report::TryResult result{.command = telemetry::describe_typed(options.command),
                           .stop = launch::escapes_probe(options.command)};
  ReportOptions reports;
  int signal = 0;
  try {
    reports = with_host_names(options.reports, options.command);
    check_files(reports);
    if (!result.stop) signal = measure(options, held, result);
  } catch (const launch::SpawnError& error) {
    warn(error.what());
    return error.error_number() == ENOENT ? kNotFoundStatus : kCannotExecuteStatus;
  } catch (const Error& error) {
    warn(error.what());
    return kRefusedStatus;
  }
  print(stderr, '\n' + report::try_text(result, text_style(stderr, reports), audience_of(stderr)));
  if (!reports.json_path.empty()) {
    write_file_atomically(reports.json_path, report::try_json(result, reports.chosen_language()));
  }
  if (signal != 0) launch::exit_like({.signal = signal});
  return result.is_measured() ? 0 : kErrorStatus;
}

}  // namespace stoker::cli
