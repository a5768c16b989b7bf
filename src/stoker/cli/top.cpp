#include "stoker/cli/top.h"

#include <unistd.h>

#include <thread>

#include "stoker/cli/output.h"
#include "stoker/doctor/report/job_json.h"
#include "stoker/doctor/telemetry/recording.h"
#include "stoker/doctor/telemetry/sampler.h"
#include "stoker/doctor/tui/live.h"
#include "stoker/doctor/tui/screen.h"
#include "stoker/doctor/tui/terminal.h"

namespace stoker::cli {
namespace {

// A worker's state is known only at the moment of a sample, so a short watch takes several.
constexpr int kStepsOfOneWatch = 4;
constexpr double kShortestWindowSeconds = 30;
constexpr int kPipedColumns = 100;

tui::Monitor watch_once(const tui::SampleFeed& next_sample, const TopOptions& options) {
  tui::Monitor monitor(options.json ? telemetry::Audience::kAnyone : audience_of(stdout));
  for (int step = 0; auto sample = next_sample(); ++step) {
    monitor.add(std::move(*sample));
    if (!options.replay_path.empty()) continue;
    // Only jobs have rates: the cards come with their history.
    if (step == kStepsOfOneWatch || monitor.model().window.jobs.empty()) break;
    std::this_thread::sleep_for(std::chrono::duration<double>(options.interval_seconds / kStepsOfOneWatch));
  }
  return monitor;
}

std::string json_of(const tui::Model& model, const TopOptions& options) {
  telemetry::Window window = model.window;
  if (options.only_mine) std::erase_if(window.jobs, [](const auto& job) { return job.job.uid != ::getuid(); });
  return report::jobs_json(window, diagnose::diagnose(window), options.reports.chosen_language());
}

void show(const tui::SampleFeed& next_sample, const TopOptions& options) {
  const bool is_unicode = tui::adopt_locale() && !options.ascii;
  const tui::View view{.only_mine = options.only_mine,
                       .uid = ::getuid(),
                       .is_replay = !options.replay_path.empty(),
                       .language = is_unicode ? options.reports.chosen_language() : report::Language::kEnglish,
                       .glyphs = is_unicode ? tui::kUnicodeGlyphs : tui::kAsciiGlyphs};
  if (!options.once && !options.json && tui::has_screen()) {
    tui::show_live(next_sample, view, options.interval_seconds);
    return;
  }
  const tui::Monitor monitor = watch_once(next_sample, options);
  print_result(options.json ? json_of(monitor.model(), options)
                            : tui::compose_table(monitor.model(), view, tui::output_columns(kPipedColumns)));
}

}  // namespace

int top(const TopOptions& options) {
  if (!options.replay_path.empty()) {
    telemetry::Replayer replayer(options.replay_path);
    show([&] { return replayer.next(); }, options);
    return 0;
  }
  std::optional<telemetry::Recorder> recorder;
  if (!options.reports.record_path.empty()) recorder.emplace(options.reports.record_path);
  const auto gpu = gpu::open_nvml();
  telemetry::Sampler sampler(*gpu, {.window_seconds = std::max(kShortestWindowSeconds, 2 * options.interval_seconds)});
  const auto take_sample = [&] {
    telemetry::Sample sample = sampler.take();
    if (recorder) recorder->write(sample);
    return std::optional(std::move(sample));
  };
  show(take_sample, options);
  return 0;
}

}  // namespace stoker::cli
