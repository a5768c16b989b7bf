"""`num_workers="auto"`: gives the controller its readings, and the limits of this machine."""

from __future__ import annotations

import time
import warnings
from typing import Callable, NamedTuple

import stoker._engine._core as core
from stoker._cores import ranks_on_host, share_of_cores, spawned_ranks

MOST_WORKERS = 128
DESCRIPTORS_PER_WORKER = 16  # Its queue, its sentinel, and its shared blocks.
_ROOM_CHECK_SECONDS = 2.0
# Few, until the first batches have shown how much memory a worker takes.
_FIRST_PROCESSES = 2


class Footprint(NamedTuple):
    """What one more worker would take, with its batches."""

    memory_bytes: int
    shared_memory_bytes: int = 0
    descriptors: int = 0


class Reading(NamedTuple):
    """Of one batch; see `Delivery` in loader/engine/worker_control.h."""

    late_seconds: float
    busy_seconds: float
    blocked_seconds: float
    samples: int
    batches_ahead: int
    queued_seconds: float = 0


def first_processes() -> int:
    return share_of_cores(spawned_ranks(), _FIRST_PROCESSES)


def room_for(workers: int, each: Footprint) -> int:
    """How many workers fit in all, with `workers` running."""
    return int(core.most_workers(workers, ranks_on_host(spawned_ranks()), *each))


class AutoWorkers:
    """It belongs to the loader, so that each epoch starts with the count that the one before had reached."""

    def __init__(self, native: bool, workers: int | None = None) -> None:
        self.native = native
        workers = workers or first_processes()
        cores = share_of_cores(spawned_ranks(), MOST_WORKERS)
        kind = core.WorkerKind.THREAD if native else core.WorkerKind.PROCESS
        self._control = core.WorkerControl(kind, workers, cores, MOST_WORKERS)
        # Threads give back too little memory to be worth stopping for it.
        self._always_fit = workers if native else 1
        self._most = MOST_WORKERS
        self._fixed: int | None = None
        self._last_batch = self._last_room_check = time.monotonic()

    @property
    def workers(self) -> int:
        return self._fixed or self._control.workers

    def stay_at(self, workers: int) -> None:
        """A worker has kept a share of the data that it worked out from this count."""
        if self._fixed is None:
            warnings.warn(
                f"num_workers='auto' stays at {workers}, because the dataset or worker_init_fn reads "
                "get_worker_info().num_workers once and keeps the answer. Give a number; stoker.tune(loader) finds one",
                stacklevel=2,
            )
        self._fixed = min(workers, self._fixed or workers)

    def begin_epoch(self) -> None:
        self._control.begin_epoch()
        self.skip()

    def skip(self) -> None:
        """The time since the last batch says nothing about the count."""
        self._last_batch = time.monotonic()

    def never_exceed(self, workers: int) -> None:
        self._most = max(1, min(workers, MOST_WORKERS))
        self._fixed = self._fixed and min(self._fixed, self._most)
        self._control.set_most(self._most)

    def observe(self, reading: Reading, footprint: Callable[[], Footprint]) -> int:
        """Returns the count to use from now on."""
        if self._fixed is not None:
            return self._fixed
        now, before = time.monotonic(), self.workers
        count = self._control.observe(now - self._last_batch, *reading)
        self._last_batch = now
        if count > before or now > self._last_room_check + _ROOM_CHECK_SECONDS:
            self._last_room_check = now
            self._control.set_most(min(max(room_for(before, footprint()), self._always_fit), self._most))
        return self.workers
