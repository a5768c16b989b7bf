// A recording, compressed or not, through the rules to every report and to the screen.

#include <sys/mman.h>

#include <cstdlib>

#include "stoker/base/error.h"
#include "stoker/base/file.h"
#include "stoker/base/unique_fd.h"
#include "stoker/doctor/telemetry/recording.h"
#include "stoker/doctor/tui/screen.h"
#include "support/every_report.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace stoker;
  const UniqueFd file(::memfd_create("recording", 0));
  if (!write_all(file.get(), {reinterpret_cast<const char*>(data), size})) std::abort();
  tui::Monitor monitor;
  try {
    telemetry::Replayer replayer("/proc/self/fd/" + std::to_string(file.get()));
    while (auto sample = replayer.next()) monitor.add(std::move(*sample));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the samples before the damage are still judged.
  }
  const tui::Model& model = monitor.model();
  test::make_every_report(model.window);
  tui::View view;
  for (const tui::Action action : {tui::Action::kNone, tui::Action::kSort, tui::Action::kExpand}) {
    tui::apply(action, model, view);
    tui::compose_screen(model, view, 80, action == tui::Action::kSort ? 7 : 24);
  }
  return 0;
}
