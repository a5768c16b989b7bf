// The command line. This is the only file that includes CLI11, which is slow to compile: each command has a header
// with its options, and a function that takes them.

#include <fmt/format.h>
#include <malloc.h>

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <functional>
#include <memory>
#include <sstream>

#include "stoker/base/text.h"
#include "stoker/base/version.h"
#include "stoker/cli/check.h"
#include "stoker/cli/completion.h"
#include "stoker/cli/dataset_options.h"
#include "stoker/cli/doctor.h"
#include "stoker/cli/env.h"
#include "stoker/cli/exit_status.h"
#include "stoker/cli/export.h"
#include "stoker/cli/fix_options.h"
#include "stoker/cli/index.h"
#include "stoker/cli/output.h"
#include "stoker/cli/pack.h"
#include "stoker/cli/pick.h"
#include "stoker/cli/run.h"
#include "stoker/cli/top.h"
#include "stoker/cli/try.h"
#include "stoker/cli/watch.h"

namespace stoker::cli {
namespace {

// What the chosen command will do; it returns the exit status.
using Action = std::function<int()>;

// CLI::Range lets "nan" through.
CLI::Validator seconds_between(double least, double most) {
  const auto complaint = [=](const std::string& text) {
    const double seconds = std::strtod(text.c_str(), nullptr);
    return seconds >= least && seconds <= most ? "" : fmt::format("expected {} to {} seconds", least, most);
  };
  return {complaint, ""};
}

void add_language_option(CLI::App& command, ReportOptions& options) {
  command.add_option("--lang", options.language, "The report's language (default: the locale's)")
      ->check(CLI::IsMember({"en", "zh"}));
}

void add_report_options(CLI::App& command, ReportOptions& options) {
  command.add_option("--html", options.html_path, "Write the report as one self-contained page")->type_name("FILE");
  command.add_option("--record", options.record_path, "Record the readings, for `doctor --replay`")->type_name("FILE");
  add_language_option(command, options);
}

void add_run(CLI::App& app, Action& action) {
  auto options = std::make_shared<RunOptions>();
  CLI::App& command = *app.add_subcommand("run", "Run a training command, and say how long it waited and why");
  add_fix_options(command, options->probe);
  command.add_option("--json", options->reports.json_path, "Write the report as JSON")->type_name("FILE");
  add_report_options(command, options->reports);
  command.add_option("COMMAND", options->command, "The command and its arguments, after --")->type_name("")->required();
  command.positionals_at_end();
  command.footer(R"(Examples:
  stoker run -- python train.py
  stoker run --fix -- python train.py
  stoker run --fix --workers auto -- python train.py
  stoker run --html report.html -- torchrun --nproc-per-node 4 train.py

The report goes to standard error. The exit status is the command's; 125 if
Stoker refused to start it, 126 if it cannot be run, 127 if it was not found.)");
  command.callback([&action, options] { action = [options] { return run(*options); }; });
}

void add_try(CLI::App& app, Action& action) {
  auto options = std::make_shared<TryOptions>();
  CLI::App& command = *app.add_subcommand("try", "Find a script's fastest loader settings, without letting it train");
  command.add_option("--seconds", options->seconds, "How long to measure, after the start-up (default: 30)")
      ->type_name("N")
      ->check(seconds_between(0.5, 86400));
  command.add_option("--json", options->reports.json_path, "Write the table as JSON")->type_name("FILE");
  add_language_option(command, options->reports);
  command.add_option("COMMAND", options->command, "The command and its arguments, after --")->type_name("")->required();
  command.positionals_at_end();
  command.footer(R"(Examples:
  stoker try -- python train.py
  stoker try --seconds 120 -- torchrun --nproc-per-node 4 train.py

The script's start-up does run. At its first training loader, that loader is
measured as it is, under --fix and with other settings, and the job is ended.
The table goes to standard error. The exit status is 1 if nothing was measured,
and 125 to 127 as for `stoker run`.)");
  command.callback([&action, options] { action = [options] { return try_settings(*options); }; });
}

void add_doctor(CLI::App& app, Action& action) {
  auto options = std::make_shared<DoctorOptions>();
  CLI::App& command = *app.add_subcommand("doctor", "Watch a job that is already running, and say why its GPU waits");
  command.add_option("PID", options->pids, "Any process of each job (default: your own jobs)")->type_name("");
  command.add_option("--seconds", options->seconds, "How long to watch (default: 10)")
      ->type_name("N")
      ->check(seconds_between(0.5, 86400));
  command.add_flag("--json", options->json, "Print the report as JSON");
  add_report_options(command, options->reports);
  command.add_option("--replay", options->replay_paths, "Judge a recording instead, or those of one job's hosts")
      ->type_name("FILE")
      ->excludes("--record", "--seconds");
  command.footer(R"(Examples:
  stoker doctor
  stoker doctor 4242 --seconds 60 --html report.html
  stoker doctor --record job.stoker; stoker doctor --replay job.stoker
  stoker doctor --replay job.node1.stoker job.node2.stoker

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

void add_top(CLI::App& app, Action& action) {
  auto options = std::make_shared<TopOptions>();
  CLI::App& command = *app.add_subcommand("top", "Show who holds each GPU, whether it works, and which is free");
  command.add_flag("--once", options->once, "Print one table, as in a pipe");
  command.add_flag("--json", options->json, "Print one report as JSON");
  command.add_option("--interval", options->interval_seconds, "Seconds between samples (default: 1)")
      ->type_name("S")
      ->check(seconds_between(0.05, 3600));
  command.add_flag("--mine", options->only_mine, "Show only your own jobs");
  command.add_flag("--ascii", options->ascii, "Draw with ASCII, whatever the locale");
  add_language_option(command, options->reports);
  command.add_option("--record", options->reports.record_path, "Record the readings")->type_name("FILE");
  command.add_option("--replay", options->replay_path, "Show a recording instead")
      ->type_name("FILE")
      ->excludes("--record");
  command.footer(R"(Examples:
  stoker top
  stoker top --json | jq '.jobs[] | [.user, .verdict]'
  stoker top --record night.stoker; stoker top --replay night.stoker

Press ? for the keys. The exit status is 0, also on a machine with no GPU.)");
  command.callback([&action, options] { action = [options] { return top(*options); }; });
}

void add_pick(CLI::App& app, Action& action) {
  auto options = std::make_shared<PickOptions>();
  const auto set_memory = [options](const std::string& size) {
    options->memory_bytes = parse_bytes(size);
    // A bare 8000 was surely meant as MiB, and as bytes it would let any card through.
    if (options->memory_bytes.value_or(0) < (1 << 20))
      throw CLI::ValidationError("--memory", "expected a size such as 20GiB");
  };
  CLI::App& command = *app.add_subcommand("pick", "Start a command on the freest GPU");
  command.add_option("--count", options->count, "How many cards (default: 1)")
      ->type_name("N")
      ->check(CLI::Range(1, 1024).description(""));
  command
      .add_option_function<std::string>("--memory", set_memory, "Free memory needed on each (default: a quarter of it)")
      ->type_name("SIZE");
  command.add_option("--max-util", options->most_util_percent, "Take no card that is busier than this")
      ->type_name("PERCENT")
      ->check(CLI::Range(0, 100).description(""));
  command.add_flag("--wait", options->wait, "Wait until enough cards fit");
  command.add_flag("--numbers", options->by_number, "Name the cards by number, for programs that refuse UUIDs");
  command.add_option("COMMAND", options->command, "The command, after --; with none, the UUIDs are printed")
      ->type_name("");
  command.positionals_at_end();
  command.footer(R"(Examples:
  stoker pick -- python train.py
  stoker pick --count 2 --memory 20GiB --wait -- torchrun --nproc-per-node 2 train.py
  cards=$(stoker pick) && CUDA_VISIBLE_DEVICES=$cards python train.py

It stays within a CUDA_VISIBLE_DEVICES that is already set. The exit status is
the command's; 1 if too few cards fit, 126 or 127 if it cannot be started.)");
  command.callback([&action, options] { action = [options] { return pick(*options); }; });
}

void add_export(CLI::App& app, Action& action) {
  auto options = std::make_shared<ExportOptions>();
  CLI::App& command = *app.add_subcommand("export", "Serve cards, jobs and verdicts to Prometheus");
  command.add_option("--listen", options->address, "Where to serve (default: " + options->address + ")")
      ->type_name("ADDRESS:PORT");
  command.add_option("--interval", options->interval_seconds, "Seconds between samples (default: 2)")
      ->type_name("S")
      ->check(seconds_between(0.05, 10));
  command.add_flag("--alerts", options->print_alerts, "Print the alert rules instead");
  command.add_flag("--dashboard", options->print_dashboard, "Print the Grafana dashboard instead")
      ->excludes("--alerts");
  command.footer(R"(Examples:
  stoker export
  stoker export --listen :9477         on every interface, with no password
  stoker export --alerts > stoker.yml

It serves until it is stopped. The exit status is 1 if it cannot listen.)");
  command.callback([&action, options] { action = [options] { return export_metrics(*options); }; });
}

void add_env(CLI::App& app, Action& action) {
  auto options = std::make_shared<EnvOptions>();
  CLI::App& command = *app.add_subcommand("env", "Say whether an installation's CUDA libraries suit a GPU and driver");
  command
      .add_option("PATH", options->paths,
                  "Environments, folders, libraries or wheels (default: the active environment)")
      ->type_name("");
  command.add_option("--gpu", options->gpus, "Check against this GPU instead of the machine's; may be repeated")
      ->type_name("NAME")
      ->allow_extra_args(false);
  command.add_option("--driver", options->driver, "Check against this driver version")->type_name("VERSION");
  command.add_flag("--all", options->list_all, "List every library");
  command.add_flag("--json", options->json, "Print the report as JSON");
  command.footer(R"(Examples:
  stoker env
  stoker env --gpu "RTX 3090" --driver 455.23 /opt/conda
  stoker env --gpu sm_80 --gpu sm_90 dist/*.whl

Nothing is imported or executed. The exit status is 0 if the verdict is `native`
or there is no GPU to check against, and otherwise 1. A broken driver gives 1.)");
  command.callback([&action, options] { action = [options] { return env(*options); }; });
}

void add_index(CLI::App& app, Action& action) {
  auto options = std::make_shared<IndexOptions>();
  CLI::App& command = *app.add_subcommand("index", "List a dataset once, so that training starts at once");
  command.add_flag("--seek", options->seek, "Read every image too, and store tables that make decoding faster");
  command.add_flag("--rebuild", options->rebuild, "List it again, though it seems unchanged");
  command.add_flag("--list", options->list, "Print each sample and its label, as they were read");
  add_dataset_options(command, options->dataset, true);
  command.footer(R"(Examples:
  stoker index imagenet/train
  stoker index --seek imagenet/train
  stoker index train.csv --root images --list

The index goes to your cache folder, where stoker.ImageFolder, ImageList, Shards
and `run --fix` find it. The exit status is 1 if the dataset cannot be read.)");
  command.callback([&action, options] { action = [options] { return index_dataset(*options); }; });
}

void add_check(CLI::App& app, Action& action) {
  auto options = std::make_shared<CheckOptions>();
  CLI::App& command = *app.add_subcommand("check", "Decode every image of a dataset, and list those that are bad");
  command.add_flag("--json", options->json, "Print the report as JSON");
  add_threads_option(command, options->threads);
  add_dataset_options(command, options->dataset, true);
  command.footer(R"(Examples:
  stoker check imagenet/train
  stoker check train.csv --json | jq -r '.bad[].path'

A file is bad if the loader would raise on it. Where only Pillow can say, it is
asked; with no Python that has it, the file is unchecked. The exit status is 1
if any is bad or unchecked.)");
  command.callback([&action, options] { action = [options] { return check(*options); }; });
}

void add_pack(CLI::App& app, Action& action) {
  auto options = std::make_shared<PackOptions>();
  const auto set_shard_size = [options](const std::string& size) {
    options->shard_bytes = parse_bytes(size).value_or(0);
    // A bare 1000 was surely meant as MiB, and as bytes it would give a shard for each image.
    if (options->shard_bytes < (16 << 10)) throw CLI::ValidationError("--shard-size", "expected a size such as 500MiB");
  };
  CLI::App& command = *app.add_subcommand("pack", "Write a dataset as a few large WebDataset shards, for slow storage");
  command.add_option_function<std::string>("--shard-size", set_shard_size, "The most in one shard (default: 1GiB)")
      ->type_name("SIZE");
  command.add_flag("--shuffle", options->shuffle, "Mix the classes, for readers that shuffle only in part");
  command.add_flag("--no-seek", options->no_seek, "Leave out the tables that make decoding faster");
  CLI::Option* max_side =
      command.add_option("--max-side", options->max_side, "Shrink larger images to this; their pixels change")
          ->type_name("PIXELS")
          ->check(CLI::Range(1, 16384).description(""));
  command.add_option("--quality", options->quality, "The JPEG quality of shrunk images (default: 90)")
      ->type_name("N")
      ->check(CLI::Range(1, 100).description(""))
      ->needs(max_side);
  add_threads_option(command, options->threads);
  add_dataset_options(command, options->dataset, false);
  command.add_option("OUT", options->out, "The folder for the shards")->type_name("")->required();
  command.footer(R"(Examples:
  stoker pack imagenet/train shards/train
  stoker pack train.csv shards/small --shuffle --max-side 512

stoker.Shards reads the result. After a kill or a full disk, the same command
goes on from the last whole shard. The exit status is 1 if it did not finish.)");
  command.callback([&action, options] { action = [options] { return pack(*options); }; });
}

OptionSummary summarize(const CLI::Option& option) {
  const std::string name = option.get_name();
  const std::string type = option.get_type_name();
  OptionSummary summary{.name = option.nonpositional() ? name : "",
                        .help = option.get_description(),
                        .takes_value = option.get_expected_min() > 0,
                        .takes_file = type.starts_with("FILE") || type == "FOLDER" || name == "PATH" || name == "OUT" ||
                                      name.starts_with("FOLDER"),
                        .takes_command = name == "COMMAND"};
  // CLI::IsMember shows its choices as "TEXT:{en,zh}".
  if (const std::size_t brace = type.find('{'); brace != std::string::npos) {
    std::istringstream choices(type.substr(brace + 1, type.find('}') - brace - 1));
    for (std::string choice; std::getline(choices, choice, ',');) summary.choices.push_back(choice);
  }
  return summary;
}

std::vector<CommandSummary> summarize(const CLI::App& app) {
  std::vector<CommandSummary> commands;
  for (const CLI::App* command : app.get_subcommands([](const CLI::App* one) { return !one->get_group().empty(); })) {
    commands.push_back({command->get_name(), command->get_description()});
    for (const CLI::Option* option : command->get_options()) commands.back().options.push_back(summarize(*option));
  }
  return commands;
}

void add_completion(CLI::App& app, Action& action) {
  auto shell = std::make_shared<std::string>();
  CLI::App& command = *app.add_subcommand("completion", "Print the script that completes these commands in a shell");
  command.add_option("SHELL", *shell, "The shell")->check(CLI::IsMember({"bash", "zsh", "fish"}))->required();
  command.footer(R"(Examples:
  source <(stoker completion bash)     in ~/.bashrc; the same for zsh
  stoker completion fish | source      in config.fish)");
  command.callback([&app, &action, shell] {
    action = [&app, shell] {
      print_result(completion_script(*shell, summarize(app)));
      return 0;
    };
  });
}

// Newer CLI11 reflows a footer, which breaks an example across lines. Older releases have no such switch.
void keep_footers_as_written(auto& formatter) {
  if constexpr (requires { formatter.enable_footer_formatting(false); }) formatter.enable_footer_formatting(false);
}

int parse_and_run(int argc, char** argv) {
  CLI::App app("Stoker says why the GPU waits during training, and makes it stop.", "stoker");
  app.set_version_flag("--version", "stoker " + std::string(version()));
  app.require_subcommand(0, 1);
  keep_footers_as_written(*app.get_formatter());
  Action action;
  add_try(app, action);
  add_run(app, action);
  add_doctor(app, action);
  add_top(app, action);
  add_pick(app, action);
  add_export(app, action);
  add_env(app, action);
  add_index(app, action);
  add_check(app, action);
  add_pack(app, action);
  add_completion(app, action);
  add_watch(app, action);
  app.footer(R"(Examples:
  stoker try -- python train.py        the fastest settings, without training
  stoker run -- python train.py        how long the loop waits, why, what to do
  stoker run --fix -- python train.py  the same script on the native loader
  stoker doctor                        the same for a job that is running
  stoker top                           who holds each GPU, and whether it works
  stoker pick -- python train.py       start on the freest GPU
  stoker env                           why CUDA starts slowly, or not at all
  stoker check imagenet/train          which files would end a run on day two

`stoker COMMAND --help` describes a command.)");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::ostringstream help;
    if (app.exit(error, help, help) != 0) return usage_error(error.what());
    print_result(help.str());
    return 0;
  }
  if (action) return action();
  print(stderr, app.help());
  return kUsageStatus;
}

}  // namespace
}  // namespace stoker::cli

int main(int argc, char** argv) {
#ifdef M_ARENA_MAX
  // glibc would reserve 64 MiB of address space for each thread, and batch jobs often run under `ulimit -v`.
  ::mallopt(M_ARENA_MAX, 1);
#endif
  return stoker::cli::run_reporting_errors([&] { return stoker::cli::parse_and_run(argc, argv); });
}
