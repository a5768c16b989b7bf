#include "stoker/doctor/tui/live.h"

#include <algorithm>

#include "stoker/base/clock.h"
#include "stoker/doctor/tui/screen.h"
#include "stoker/doctor/tui/terminal.h"

namespace stoker::tui {
namespace {

// Verdicts need a second sample, which should not wait for a long interval.
constexpr double kFirstIntervalSeconds = 1;

}  // namespace

void show_live(const SampleFeed& next_sample, View view, double interval_seconds) {
  Monitor monitor(telemetry::Audience::kTerminal);
  const auto advance = [&] {
    auto sample = view.has_ended ? std::nullopt : next_sample();
    view.has_ended = !sample;
    if (sample) monitor.add(std::move(*sample));
  };
  // Before the terminal is taken, since a driver can be slow to start.
  advance();
  double due_seconds = monotonic_seconds() + std::min(interval_seconds, kFirstIntervalSeconds);

  Terminal terminal;
  std::optional<Model> frozen;
  for (Action action = Action::kNone; action != Action::kQuit; action = terminal.wait_for_key(due_seconds)) {
    // A pause stops a replay. Live sampling goes on behind it, so that the graphs have no hole afterwards.
    if (monotonic_seconds() >= due_seconds) {
      if (!view.is_replay || !view.paused) advance();
      due_seconds += interval_seconds;
      if (due_seconds < monotonic_seconds()) due_seconds = monotonic_seconds() + interval_seconds;
    }
    if (action == Action::kPause) frozen = view.paused ? std::nullopt : std::optional(monitor.model());
    const Model& model = frozen ? *frozen : monitor.model();
    apply(action, model, view);
    terminal.draw(compose_screen(model, view, terminal.columns(), terminal.rows()));
  }
}

}  // namespace stoker::tui
