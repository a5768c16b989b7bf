"""Starts and retires a loader's worker processes while it runs. Each framework's iterator mixes this in."""

from __future__ import annotations

import collections
import time
from typing import TYPE_CHECKING

import stoker._engine._core as core
from stoker._workers.auto import DESCRIPTORS_PER_WORKER, MOST_WORKERS, AutoWorkers, Footprint, Reading
from stoker._workers.tasks import RETIRE, Made, TaskQueue

if TYPE_CHECKING:
    from multiprocessing.process import BaseProcess
    from multiprocessing.synchronize import Event

# Whatever the count, or a sampler that shares a generator with the loop would give an order that depends on it.
LOOKAHEAD = 2 * MOST_WORKERS
# Reading a worker's memory walks its page tables.
_MEMORY_READING_SECONDS = 30.0
_LEAVING_SECONDS = 5.0


class Elastic:
    _workers: list[BaseProcess]
    _prefetch_factor: int | None
    _upcoming: collections.deque[object]  # The sampler's batches that no worker has been given yet.
    _asked_at: float  # When the loop asked for the batch at hand.

    # ---- For the iterator to define ----

    def _start_worker(self) -> Event:
        """Appends one to `_workers`, and returns an event that it sets once it can take a batch."""
        raise NotImplementedError

    def _take_last_worker(self) -> tuple[BaseProcess, TaskQueue]:
        """Its process and its queue."""
        raise NotImplementedError

    def _workers_with_tasks(self) -> list[int]:
        """One entry for each batch that has been given out, and that the loop has not received."""
        raise NotImplementedError

    def _register_workers(self) -> None:
        """Tells the framework which processes to watch."""
        raise NotImplementedError

    # ---- For the iterator to call ----

    def _follow(self, auto: AutoWorkers) -> None:
        self._auto = auto
        self._starting: collections.deque[Event] = collections.deque()  # The events of the last workers.
        self._leaving: dict[BaseProcess, float] = {}  # Retired processes, and by when they should have gone.
        self._private_bytes, self._private_bytes_at = 0, -_MEMORY_READING_SECONDS
        self._batch_bytes = 0, 0

    def _begin_epoch(self) -> None:
        self._upcoming = collections.deque()
        self._starting.clear()  # Resetting waits for every worker.
        self._auto.begin_epoch()

    def _ready_workers(self) -> int:
        return min(self._auto.workers, len(self._workers) - len(self._starting))

    def _most_in_flight(self) -> int:
        return int(min((self._prefetch_factor or 2) * self._ready_workers(), LOOKAHEAD))

    def _observe(self, made: Made) -> None:
        if made.count_kept is not None:
            self._auto.stay_at(made.count_kept)
        self._batch_bytes = max(self._batch_bytes, (made.memory_bytes, made.shared_memory_bytes))
        # One that died while starting counts as ready, so that the framework finds it and raises.
        while self._starting and (self._starting[0].is_set() or not self._workers[-len(self._starting)].is_alive()):
            self._starting.popleft()
        if self._starting or len(self._workers) < self._auto.workers:
            self._auto.skip()
            return
        late = max(made.finished_at - self._asked_at, 0)
        ahead = len(self._workers_with_tasks()) + 1
        reading = Reading(late, made.busy_seconds, made.blocked_seconds, made.samples, ahead, made.queued_seconds)
        self._auto.observe(reading, self._footprint)

    def _resize(self) -> None:
        before = len(self._workers)
        if before < self._auto.workers and self._upcoming:
            self._add_workers()
        elif before > self._auto.workers and not self._starting:
            busy = set(self._workers_with_tasks())
            while len(self._workers) > self._auto.workers and len(self._workers) - 1 not in busy:
                self._retire_last()
        if len(self._workers) != before:
            self._num_workers = len(self._workers)
            self._register_workers()
        self._join_retired(wait=False)

    def _join_retired(self, wait: bool) -> None:
        """A thread that the dataset started can keep a retired worker from exiting."""
        for process, deadline in list(self._leaving.items()):
            if wait:
                process.join(max(deadline - time.monotonic(), 0))
            if process.is_alive() and time.monotonic() >= deadline:
                process.terminate()
                process.join(_LEAVING_SECONDS)
            if not process.is_alive():
                del self._leaving[process]

    def _footprint(self) -> Footprint:
        if time.monotonic() > self._private_bytes_at + _MEMORY_READING_SECONDS:
            self._private_bytes = core.private_bytes(self._workers[0].pid or 0) or 0
            self._private_bytes_at = time.monotonic()
        batches = (self._prefetch_factor or 2) + 1
        memory, shared = self._batch_bytes
        return Footprint(self._private_bytes + batches * memory, batches * shared, DESCRIPTORS_PER_WORKER)

    def _add_workers(self) -> None:
        while len(self._workers) < self._auto.workers:
            try:
                self._starting.append(self._start_worker())
            except OSError:  # At a limit on processes or memory, those that there are will do.
                self._auto.never_exceed(len(self._workers))
                return

    def _retire_last(self) -> None:
        process, tasks = self._take_last_worker()
        tasks.put(RETIRE)
        tasks.close()
        self._leaving[process] = time.monotonic() + _LEAVING_SECONDS
