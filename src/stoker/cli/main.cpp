// The command line. This is the only file that includes CLI11, which is slow to compile: each command has a header
// with its options, and a function that takes them.

#include <CLI/CLI.hpp>
#include <functional>
#include <memory>

#include "stoker/base/version.h"
#include "stoker/cli/doctor.h"
#include "stoker/cli/run.h"
#include "stoker/cli/watch.h"

namespace stoker::cli {
namespace {

constexpr int kErrorStatus = 1;
constexpr int kUsageStatus = 2;

// What the chosen command will do; it returns the exit status.
using Action = std::function<int()>;

void add_report_options(CLI::App& command, ReportOptions& options) {
  command.add_option("--html", options.html_path, "Write the report as one self-contained page")->type_name("FILE");
  command.add_option("--record", options.record_path, "Record the readings, for `doctor --replay`")->type_name("FILE");
  command.add_option("--lang", options.language, "The report's language (default: the locale's)")
      ->check(CLI::IsMember({"en", "zh"}));
}

void add_run(CLI::App& app, Action& action) {
  auto options = std::make_shared<RunOptions>();
  CLI::App& command = *app.add_subcommand("run", "Run a training command, and say how long it waited and why");
  CLI::Option* fix =
      command.add_flag("--fix", options->probe.fix, "Put the native loader in wherever it gives the same tensors");
  command
      .add_option("--threads", options->probe.threads,
                  "The native loader's threads (default: the usable cores, up to 16)")
      ->type_name("N")
      ->check(CLI::Range(1, 1024).description(""))
      ->needs(fix);
  command.add_option("--json", options->reports.json_path, "Write the report as JSON")->type_name("FILE");
  add_report_options(command, options->reports);
  command.add_option("COMMAND", options->command, "The command and its arguments, after --")->type_name("")->required();
  command.positionals_at_end();
  command.footer(R"(Examples:
  stoker run -- python train.py
  stoker run --fix -- python train.py
  stoker run --html report.html -- torchrun --nproc-per-node 4 train.py

The report goes to standard error. The exit status is the command's; 125 if
Stoker refused to start it, 126 if it cannot be run, 127 if it was not found.)");
  command.callback([&action, options] { action = [options] { return run(*options); }; });
}

void add_doctor(CLI::App& app, Action& action) {
  auto options = std::make_shared<DoctorOptions>();
  CLI::App& command = *app.add_subcommand("doctor", "Watch a job that is already running, and say why its GPU waits");
  command.add_option("PID", options->pids, "Any process of each job (default: your own jobs)")->type_name("");
  command.add_option("--seconds", options->seconds, "How long to watch (default: 10)")
      ->type_name("N")
      ->check(CLI::Range(0.5, 86400.0).description(""));
  command.add_flag("--json", options->json, "Print the report as JSON");
  add_report_options(command, options->reports);
  command.add_option("--replay", options->replay_path, "Judge a recording instead")
      ->type_name("FILE")
      ->excludes("--record", "--seconds");
  command.footer(R"(Examples:
  stoker doctor
  stoker doctor 4242 --seconds 60 --html report.html
  stoker doctor --record job.stoker; stoker doctor --replay job.stoker

It only reads, and needs no root. The exit status is 0 after any verdict, and 1
if there was no job to judge.)");
  command.callback([&action, options] { action = [options] { return doctor(*options); }; });
}

void add_watch(CLI::App& app, Action& action) {
  auto options = std::make_shared<std::pair<int, ReportOptions>>();
  CLI::App& command = *app.add_subcommand("watch", "Serves Python's stoker.watch()")->group("");
  command.add_option("PID", options->first)->required();
  command.add_option("--json", options->second.json_path);
  add_report_options(command, options->second);
  command.callback([&action, options] { action = [options] { return watch(options->first, options->second); }; });
}

int parse_and_run(int argc, char** argv) {
  CLI::App app("Stoker says why the GPU waits during training, and makes it stop.", "stoker");
  app.set_version_flag("--version", "stoker " + std::string(version()));
  app.require_subcommand(0, 1);
  Action action;
  add_run(app, action);
  add_doctor(app, action);
  add_watch(app, action);
  app.footer(R"(Examples:
  stoker run -- python train.py        how long the loop waits, why, what to do
  stoker run --fix -- python train.py  the same script on the native loader
  stoker doctor                        the same for a job that is running

`stoker COMMAND --help` describes a command.)");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageStatus;
  }
  if (action) return action();
  print(stderr, app.help());
  return kUsageStatus;
}

}  // namespace
}  // namespace stoker::cli

int main(int argc, char** argv) {
  try {
    return stoker::cli::parse_and_run(argc, argv);
  } catch (const std::exception& error) {
    stoker::cli::warn(error.what());
    return stoker::cli::kErrorStatus;
  }
}
