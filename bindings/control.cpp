#include <nanobind/stl/optional.h>

#include "bindings.h"
#include "stoker/loader/engine/worker_control.h"
#include "stoker/loader/engine/worker_room.h"

namespace stoker::bindings {
namespace {

using engine::WorkerControl;
using engine::WorkerKind;
using namespace nb::literals;

int observe(WorkerControl& control, double seconds, double late_seconds, double busy_seconds, double blocked_seconds,
            std::int64_t samples, int batches_ahead, double queued_seconds) {
  return control.observe(
      {seconds, late_seconds, busy_seconds, blocked_seconds, samples, batches_ahead, queued_seconds});
}

int most_workers(int workers, int ranks, std::int64_t memory_bytes, std::int64_t shared_memory_bytes,
                 std::int64_t descriptors) {
  return engine::most_workers(engine::read_room(), {memory_bytes, shared_memory_bytes, descriptors}, workers, ranks);
}

std::optional<std::int64_t> private_bytes(int pid) {
  const std::optional<host::ProcessMemory> memory = host::ProcFs().memory(pid);
  return memory ? std::optional(memory->private_bytes) : std::nullopt;
}

}  // namespace

void bind_control(nb::module_& module) {
  nb::enum_<WorkerKind>(module, "WorkerKind")
      .value("THREAD", WorkerKind::kThread)
      .value("PROCESS", WorkerKind::kProcess);
  nb::class_<WorkerControl>(module, "WorkerControl")
      .def(nb::init<WorkerKind, int, int, int>(), "kind"_a, "workers"_a, "cores"_a, "most"_a)
      .def("observe", &observe, "seconds"_a, "late_seconds"_a, "busy_seconds"_a, "blocked_seconds"_a, "samples"_a,
           "batches_ahead"_a, "queued_seconds"_a)
      .def("begin_epoch", &WorkerControl::begin_epoch)
      .def("set_most", &WorkerControl::set_most, "most"_a)
      .def_prop_ro("workers", &WorkerControl::workers);
  module.def("most_workers", &most_workers, "workers"_a, "ranks"_a, "memory_bytes"_a, "shared_memory_bytes"_a,
             "descriptors"_a, "How many workers of that footprint this process has room for, with `workers` running.");
  module.def("private_bytes", &private_bytes, "pid"_a);
}

}  // namespace stoker::bindings
