// Takes, judges and lays out samples as `stoker top` does, but as fast as it can, with a clock that gains a second a
// sample. Prints its resident memory ten times on the way. compare_monitors.py runs it.
#include <fmt/format.h>
#include <unistd.h>

#include <string>

#include "stoker/doctor/telemetry/sampler.h"
#include "stoker/doctor/tui/screen.h"

int main(int argc, char** argv) {
  using namespace stoker;
  const int samples = argc > 1 ? std::stoi(argv[1]) : 100'000;
  int taken = 0;
  const auto gpu = gpu::open_nvml();
  const host::ProcFs proc;
  telemetry::Sampler sampler(*gpu, {}, proc, [&] { return monotonic_seconds() + taken; });
  tui::Monitor monitor;
  tui::View view;
  while (taken < samples) {
    monitor.add(sampler.take());
    tui::compose_screen(monitor.model(), view, 120, 50);
    if (++taken % std::max(samples / 10, 1) != 0) continue;
    fmt::print("{} samples: {} KiB resident\n", taken, proc.stat(::getpid())->resident_bytes >> 10);
    std::fflush(stdout);
  }
}
