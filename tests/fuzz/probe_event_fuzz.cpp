// A job's datagrams, one on each line, through the rules to every report.

#include <cstdlib>

#include "doctor/telemetry/samples.h"
#include "stoker/doctor/telemetry/error_text.h"
#include "stoker/doctor/telemetry/history.h"
#include "stoker/doctor/telemetry/serialize.h"
#include "stoker/host/fields.h"
#include "support/every_report.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace stoker;
  telemetry::Sample sample{.scope = {.pids = {10}, .launched = true}};
  test::add_process(sample, 10, 5, "python");
  test::add_process(sample, 11, 10, "pt_data_worker");
  if (size % 2 == 0) test::add_card(sample, {10}).util_percent = 40;
  telemetry::History history;
  history.add(sample);
  for (const std::string_view line : host::split({reinterpret_cast<const char*>(data), size}, "\n")) {
    auto event = telemetry::probe_event_from_json(line);
    if (!event) continue;
    telemetry::mask_errors(*event);
    for (const auto& loader : event->loaders) report::fix_notice(loader.facts, report::Language::kEnglish);
    sample.time_seconds += 2;
    sample.events = {*event};
    if (event->crash) sample.exit = {.code = 1};
    // Whatever a job sends must leave its recording readable.
    if (!telemetry::sample_from_json(telemetry::sample_to_json(sample))) std::abort();
    history.add(sample);
  }
  test::make_every_report(history.window());
  return 0;
}
